:- module(selection, [select_fields/5, listing_fields/5]).

/** <module> Which fields each step asks for, and which it is passed

Going back from the goals, each use of a field is asked of the step that can give it. Going forward again, each step
then has those and whatever it gives unasked. Parts, ports and links are as wiring.pl has them.
*/

:- use_module('../facts').
:- use_module('../lookups').
:- use_module('../grounding/permits').
:- use_module('../grounding/values').

%!  select_fields(+Rules, +Browsing:boolean, +Results, +Parts, -Selected:list) is det.
%
%   Parts come last first. Selected has Part-Spare for those that are used, first first. A job is Browsing if it writes
%   nothing, and then its goals' useful fields are asked for too.

select_fields(Rules, Browsing, Results, Parts, Selected) :-
    Rules = rules(W, _, _, _),
    maplist(ask_result(W, Browsing), Results),
    ask_all(Parts, Rules, [], Used),
    grant_all(Used, W, Selected).

ask_result(W, Browsing, link(_, Port, Need, _, [])) :-
    (   Need = need(_, Needed, _, _)
    ->  true
    ;   Needed = []
    ),
    (   Browsing == true,
        Port = port(_, _, [], v(Type, Known, _), _)
    ->  include(in_tier(W, Type, useful), Known, Useful)
    ;   Useful = []
    ),
    ask(Port, Needed, Useful).

in_tier(W, Type, Tier, Field) :-
    item(Type, Id),
    property(W, Id, Field, _, Tiers, _), !,
    memberchk(Tier, Tiers).

ask(port(origin(_, Part, Asks, _), _, Field, _, _), Needed, Useful) :-
    (   Part = part(_, _, _, _, _, marks(used, _, _))
    ->  true
    ;   true
    ),
    (   Field \== []
    ->  add(1, Asks, [Field])
    ;   add(1, Asks, Needed),
        add(2, Asks, Useful)
    ).

add(Which, Asks, Fields) :-
    (   Fields == []
    ->  true
    ;   arg(Which, Asks, Before),
        ord_union(Before, Fields, All),
        setarg(Which, Asks, All)
    ).

ask_all([], _, Used, Used).
ask_all([Part|Parts], Rules, Used0, Used) :-
    Part = part(_, op(What, _, _, _), Links, Ports, _, marks(Mark, _, _)),
    (   var(Mark)
    ->  Used1 = Used0
    ;   ask_sources(What, Rules, Links, Ports),
        Used1 = [Part|Used0]
    ),
    ask_all(Parts, Rules, Used1, Used).

ask_sources(read(_, Connection), Rules, Links, _) :-
    pass_all(Links, Rules, Connection).
ask_sources(named(_, Connection, _, _, _), Rules, Links, _) :-
    pass_all(Links, Rules, Connection).
ask_sources(enrich(_, Connection), Rules, Links, [port(origin(_, _, Asks, _), _, _, _, _)|_]) :-
    pass_all(Links, Rules, Connection),
    Links = [link(_, Source, _, _, _)|_],
    Source = port(_, _, _, v(_, Known, _), _),
    Asks = asks(Needed, Useful),
    ord_intersection(Needed, Known, Inherited),
    ord_intersection(Useful, Known, Welcome),
    ask(Source, Inherited, Welcome).
ask_sources(adapt(_, Mappings), _, [link(_, Source, need(_, Anchor, _, _), _, _)], [Port]) :-
    Port = port(origin(_, _, asks(Needed, Useful), _), _, _, _, _),
    adapter_reads(Mappings, Needed, Anchor, Read),
    adapter_reads(Mappings, Useful, [], Welcome),
    ask(Source, Read, Welcome).
ask_sources(first(_), _, Links, [port(origin(_, _, asks(Needed, Useful), _), _, _, _, _)]) :-
    maplist(ask_link(Needed, Useful), Links).

ask_link(Needed, Useful, link(_, Source, _, _, _)) :-
    ask(Source, Needed, Useful).

pass_all([], _, _).
pass_all([link(_, Port, need(_, Needed, _, _), Uses, Passed)|Links], Rules, Connection) :-
    (   Uses == []
    ->  Passed = Needed
    ;   passable(Rules, Connection, Port, Uses, Optional),
        ord_union(Needed, Optional, Passed)
    ),
    ask(Port, Passed, []),
    pass_all(Links, Rules, Connection).

%   A job input that does not list its fields may come with any, and those that it has are passed on.

passable(Rules, Connection, port(Origin, _, Field, v(Record, Fields, Home), _), Uses, Passable) :-
    Rules = rules(W, _, _, _),
    (   Field == [],
        Origin = origin(_, _, _, Got),
        Got == unlisted
    ->  Type = Record,
        item(Type, Id),
        include(is_property(W, Id), Uses, Known)
    ;   Field == []
    ->  Type-Known = Record-Fields
    ;   once(property(W, Record, Field, Type, _, _)),
        given_fields(W, Type, default, Known)
    ),
    ord_intersection(Uses, Known, Offered),
    include(may_pass(Rules, Connection, Type, Home), Offered, Passable).

is_property(W, Type, Field) :-
    property(W, Type, Field, _, _, _), !.

may_pass(Rules, Connection, Type, Home, Field) :-
    Rules = rules(W, _, _, _),
    (   memberchk(Home, [anywhere, at(Connection)])
    ->  true
    ;   \+ identifier_field(W, Type, Field)
    ),
    datum_permitted(Rules, Connection, field(Type, Field)).

grant_all([], _, []).
grant_all([Part|Parts], W, [Part-Spare|Selected]) :-
    Part = part(_, op(What, _, _, _), Links, Ports, _, _),
    grant(What, W, Links, Ports, Spare),
    grant_all(Parts, W, Selected).

grant(read(Tool, _), W, _, Ports, Spare) :-
    grant_outputs(Ports, W, Tool, true, Spare).
grant(named(Tool, _, _, _, _), W, _, Ports, Spare) :-
    grant_outputs(Ports, W, Tool, true, Spare).
grant(enrich(Tool, _), W, [link(_, Source, _, _, _)|_], [Port|Others], Spare) :-
    Source = port(_, _, _, v(_, Known, _), _),
    Port = port(origin(_, _, Asks, Got), _, _, v(Type, All, _), _),
    ord_subtract(All, Known, Added),
    selected(W, Tool, true, Type, Added, Asks, Own, Spare),
    got(W, Source, Inherited),
    ord_union(Inherited, Own, Got),
    grant_outputs(Others, W, Tool, false, _).
grant(adapt(_, Mappings), W, [link(_, Source, need(_, Anchor, _, _), _, Read)], [Port], []) :-
    Port = port(origin(_, _, _, Got), _, _, _, _),
    got(W, Source, Known),
    adapted_fields(Mappings, Known, Got),
    adapter_reads(Mappings, Got, Anchor, Read).
grant(first(_), W, Links, [port(origin(_, _, _, Got), _, _, _, _)], []) :-
    maplist(link_got(W), Links, [First|Others]),
    foldl(ord_intersection, Others, First, Got),
    maplist(passes(Got), Links).

link_got(W, link(_, Source, _, _, _), Got) :-
    got(W, Source, Got).

passes(Fields, link(_, _, _, _, Fields)).

%   The listed record's fields are settled last, but it has at least those that were asked of it, and its core.

got(W, port(origin(Source, _, Asks, Got), _, Field, v(Type, Known, _), _), Fields) :-
    (   Field \== []
    ->  Fields = []
    ;   is_list(Got)
    ->  Fields = Got
    ;   Source == input(row)
    ->  arg(1, Asks, Needed),
        include(wanted(W, Type, Needed), Known, Fields)
    ;   Fields = Known
    ).

grant_outputs([], _, _, _, []).
grant_outputs([port(origin(_, _, Asks, Got), _, _, v(Type, Provides, _), _)|Ports], W, Tool, First, Spare) :-
    (   Provides == []
    ->  Got-Spare = []-[]
    ;   selected(W, Tool, First, Type, Provides, Asks, Got, Spare)
    ),
    grant_outputs(Ports, W, Tool, false, _).

selected(W, Tool, First, Type, Provides, asks(Needed, Useful), Got, Spare) :-
    once(tool(W, Tool, _, Effect, _, _, _, Traits)),
    (   Effect == read,
        memberchk(supports_select, Traits)
    ->  partition(wanted(W, Type, Needed), Provides, Wanted, Others),
        ord_intersection(Others, Useful, Welcome),
        (   \+ memberchk(useful_cost(_), Traits)
        ->  ord_union(Wanted, Welcome, Got),
            Spare = []
        ;   First == true
        ->  Got-Spare = Wanted-Welcome
        ;   Got-Spare = Wanted-[]
        )
    ;   Got-Spare = Provides-[]
    ).

wanted(W, Type, Needed, Field) :-
    (   memberchk(Field, Needed)
    ;   required_fields(W, Type, Required),
        memberchk(Field, Required)
    ;   in_tier(W, Type, core, Field)
    ), !.

%!  listing_fields(+W, +Kind, +Op, +Asks, -Selected) is det.
%
%   Selected is Fields-Spare for a listing whose records the plan Asks of.

listing_fields(W, Kind, op(read(Tool, _), _, [v(Type, Provides, _)|_], _), asks(Needed0, Useful), Fields-Spare) :-
    (   Kind == changed
    ->  ord_union(Needed0, [id, updated_at], Needed)
    ;   ord_union(Needed0, [id], Needed)
    ),
    selected(W, Tool, true, Type, Provides, asks(Needed, Useful), Fields, Spare).
