:- module(bounds, [floors/2, floor/3, floored/3]).

/** <module> What meeting a need must weigh at the least

An op's floor is, in each part of a weight, its own plus the floor of its hardest need, and a need's floor is the least
among its suppliers. For latency that is the exact earliest time.
*/

:- use_module(vectors).

%!  floors(+Moves, -Floors) is det.
%
%   Floors has the floor of each move. Suppliers come first, so only a group with a cycle needs more than one pass.

floors(Moves, Floors) :-
    compound_name_arity(Moves, _, Count),
    compound_name_arity(Floors, floors, Count),
    floors(1, Count, same, Moves, Floors).

floors(Number, Count, Outcome0, Moves, Floors) :-
    (   Number > Count
    ->  true
    ;   arg(Number, Moves, move(_, Needs, Weight, Group, _)),
        arg(Number, Floors, Old),
        (   hardest(Needs, Floors, Weight, Floor),
            Floor \== Old
        ->  setarg(Number, Floors, Floor),
            Outcome = changed
        ;   Outcome = Outcome0
        ),
        Next is Number + 1,
        (   arg(Next, Moves, move(_, _, _, Group, _))
        ->  floors(Next, Count, Outcome, Moves, Floors)
        ;   Outcome == changed,
            Group < Number
        ->  floors(Group, Count, same, Moves, Floors)
        ;   floors(Next, Count, same, Moves, Floors)
        )
    ).

hardest([], _, Weight, Weight).
hardest([Need|Needs], Floors, Weight, Floor) :-
    floor(Need, Floors, First),
    highest(Needs, Floors, First, Highest),
    plus_weight(Weight, Highest, Floor).

highest([], _, Floor, Floor).
highest([Need|Needs], Floors, w(Sum1, Latency1, Amounts1), Floor) :-
    floor(Need, Floors, w(Sum2, Latency2, Amounts2)),
    Sum is max(Sum1, Sum2),
    Latency is max(Latency1, Latency2),
    greater(Amounts1, Amounts2, Amounts),
    highest(Needs, Floors, w(Sum, Latency, Amounts), Floor).

%!  floor(+Need, +Floors, -Floor) is semidet.

floor(Need, Floors, Floor) :-
    Need =\= 0,
    Number is lsb(Need),
    Rest is Need /\ (Need - 1),
    arg(Number, Floors, First),
    (   var(First)
    ->  floor(Rest, Floors, Floor)
    ;   lowest(Rest, Floors, First, Floor)
    ).

lowest(Left, Floors, Floor0, Floor) :-
    (   Left =:= 0
    ->  Floor = Floor0
    ;   Number is lsb(Left),
        Rest is Left /\ (Left - 1),
        arg(Number, Floors, Other),
        (   var(Other)
        ->  Floor1 = Floor0
        ;   Floor0 = w(Sum1, Latency1, Amounts1),
            Other = w(Sum2, Latency2, Amounts2),
            Sum is min(Sum1, Sum2),
            Latency is min(Latency1, Latency2),
            lesser(Amounts1, Amounts2, Amounts),
            Floor1 = w(Sum, Latency, Amounts)
        ),
        lowest(Rest, Floors, Floor1, Floor)
    ).

%!  floored(+Needs, +Floors, -Pairs) is semidet.

floored([], _, []).
floored([Need|Needs], Floors, [Need-Floor|Pairs]) :-
    floor(Need, Floors, Floor),
    floored(Needs, Floors, Pairs).

plus_weight(w(Sum1, Latency1, Amounts1), w(Sum2, Latency2, Amounts2), w(Sum, Latency, Amounts)) :-
    Sum is Sum1 + Sum2,
    Latency is Latency1 + Latency2,
    added(Amounts1, Amounts2, Amounts).
