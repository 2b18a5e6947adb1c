:- module(bridge, [exchange/2]).

/** <module> The door between Python and Prolog

A request is the text of request(Module, Predicate, Arguments). Python's own code names the module and the predicate.
Whatever users wrote is among the arguments, which are read and never called.
*/

:- set_prolog_gc_thread(false).         % a forked process would wait for a collector that it does not have
:- set_prolog_flag(optimise, true).
:- set_prolog_flag(stack_limit, 2_147_483_648).  % a plan may have to weigh most of 100,000 tools

%   Budgets count inferences. If a predicate were loaded on demand, the first question to call it would pay for that.

:- forall(member(Library, [apply, assoc, lists, option, ordsets, pairs]), user:use_module(library(Library))).
:- forall(member(Library, [apply, assoc, lists]), predicate_property(Library:must_be(_, _), defined)).

%!  exchange(+Request:string, -Reply:string) is det.
%
%   Reply is the JSON for ["ok", Result], or for ["error", Message].

exchange(Request, Reply) :-
    findall(Text, reply(Request, Text), [Reply]),       % backtracking frees most of what the request built
    (   statistics(global, Bytes),
        Bytes > 64_000_000
    ->  garbage_collect,                % or every later request would move the rest as the stacks grow
        trim_stacks
    ;   true
    ).

reply(Request, Reply) :-
    (   catch(answer(Request, Outcome), Error, trouble(Error, Outcome))
    ->  true
    ;   Outcome = ["error", "the goal failed"]
    ),
    format(string(Reply), "~W", [Outcome, [quoted(true), character_escapes_unicode(true)]]).

answer(Request, ["ok", Json]) :-
    term_string(request(Module, Predicate, Arguments), Request),
    ensure_module(Module),
    Goal =.. [Predicate|Arguments],
    call(Module:Goal, Result),
    json(Result, Json).

trouble(error(resource_error(_), _), ["error", "it ran out of memory"]) :- !.
trouble(Error, ["error", Message]) :-
    format(string(Message), "~W", [Error, [quoted(true), max_depth(10)]]).

:- dynamic loaded/1.

ensure_module(Module) :-
    (   loaded(Module)
    ->  true
    ;   module_property(bridge, file(Here)),
        load_beside(Module, Here),
        assertz(loaded(Module))
    ).

load_beside(Module, Here) :-
    absolute_file_name(Module, File, [relative_to(Here), extensions([pl])]),
    load_files(File, [if(not_loaded), imports([]), optimise(true)]).

%   Nested lists of strings and numbers, when written, are JSON already.

json([], []) :- !.
json([Term|Terms], [Json|Jsons]) :- !,
    (   atom(Term)
    ->  atom_string(Term, Json)
    ;   json(Term, Json)
    ),
    json(Terms, Jsons).
json(Term, Json) :-
    (   compound(Term)
    ->  compound_name_arguments(Term, Name, Arguments),
        json([Name|Arguments], Json)
    ;   atom(Term)
    ->  atom_string(Term, Json)
    ;   Json = Term
    ).
