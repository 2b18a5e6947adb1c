:- module(vectors, [added/3, greater/3, lesser/3, no_more/2, outdone/2, keep/3]).

/** <module> Lists of amounts, place by place
*/

%!  added(+Amounts1, +Amounts2, -Amounts) is det.
%!  greater(+Amounts1, +Amounts2, -Amounts) is det.
%!  lesser(+Amounts1, +Amounts2, -Amounts) is det.

added([], [], []).
added([A|As], [B|Bs], [C|Cs]) :-
    C is A + B,
    added(As, Bs, Cs).

greater([], [], []).
greater([A|As], [B|Bs], [C|Cs]) :-
    C is max(A, B),
    greater(As, Bs, Cs).

lesser([], [], []).
lesser([A|As], [B|Bs], [C|Cs]) :-
    C is min(A, B),
    lesser(As, Bs, Cs).

%!  no_more(+Amounts1, +Amounts2) is semidet.

no_more([], []).
no_more([Amount1|Amounts1], [Amount2|Amounts2]) :-
    Amount1 =< Amount2,
    no_more(Amounts1, Amounts2).

%!  outdone(+Vectors, +Vector) is semidet.

outdone([Other|Others], Vector) :-
    (   no_more(Other, Vector)
    ->  true
    ;   outdone(Others, Vector)
    ).

%!  keep(+Vectors0, +Vector, -Vectors) is det.
%
%   Add Vector, and drop those that it outdoes.

keep(Vectors0, Vector, [Vector|Vectors]) :-
    not_outdone(Vectors0, Vector, Vectors).

not_outdone([], _, []).
not_outdone([Other|Others], Vector, Vectors) :-
    (   no_more(Vector, Other)
    ->  Vectors = Rest
    ;   Vectors = [Other|Rest]
    ),
    not_outdone(Others, Vector, Rest).
