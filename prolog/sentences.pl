:- module(sentences, [sentence/2]).

/** <module> Reasons as text

A reason is Format-Arguments. Format is always Semio's own text; what users wrote is among the arguments, where
type(T) is a type as users spell it, series(List) is "a, b and c", names(List) the same in backticks, only(List) a
record's fields, rule(Path) a policy rule's dotted path, and another reason its text.
*/

%!  sentence(+Reason, -Text:string) is det.

sentence(Format-Arguments, Text) :-
    maplist(shown, Arguments, Shown),
    format(string(Text), Format, Shown).

shown(Argument, Text) :-
    (   Argument = type(Type)
    ->  type_text(Type, Text)
    ;   Argument = series(Parts)
    ->  maplist(shown, Parts, Texts),
        series(Texts, Text)
    ;   Argument = names(Names)
    ->  maplist(ticked, Names, Texts),
        series(Texts, Text)
    ;   Argument = only(Names)
    ->  (   Names == []
        ->  Text = 'no fields'
        ;   sentence("only ~w"-[names(Names)], Text)
        )
    ;   Argument = rule(Path)
    ->  atomic_list_concat(Path, '.', Text)
    ;   Argument = _-_
    ->  sentence(Argument, Text)
    ;   Argument == []
    ->  Text = none
    ;   float(Argument)
    ->  format(string(Text), "~10g", [Argument])
    ;   Text = Argument
    ).

type_text(Type, Text) :-
    (   compound(Type)
    ->  Type =.. [Container, Id],
        atomic_list_concat([Name|Version], @, Id),
        atomic_list_concat([Name, Container], '.', Stem),
        atomic_list_concat([Stem|Version], @, Text)
    ;   Type == []
    ->  Text = 'a value of no named type'
    ;   Text = Type
    ).

ticked(Name, Text) :-
    format(string(Text), "`~w`", [Name]).

series(Texts, Text) :-
    (   append(Leading, [Last], Texts),
        Leading \== []
    ->  atomic_list_concat(Leading, ', ', Head),
        atomic_list_concat([Head, ' and ', Last], Text)
    ;   Texts = [Text]
    ->  true
    ;   Text = nothing
    ).
