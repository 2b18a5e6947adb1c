:- module(bounds, [floors/2, floor/3]).

/** <module> What meeting a need must weigh at the least

An op's floor is, in each part of a weight, its own plus the floor of its hardest need, and a need's floor is the least
among its suppliers. For latency that is the exact earliest time.
*/

:- use_module(vectors).

%!  floors(+Moves, -Floors) is det.
%
%   Floors has the floor of each move, and each wish (see pruning.pl) is given its own. Suppliers come first, so only
%   a group with a cycle needs more than one pass.

floors(Moves, Floors) :-
    compound_name_arity(Moves, _, Count),
    compound_name_arity(Floors, floors, Count),
    floors(1, Count, same, Moves, Floors).

floors(Number, Count, Outcome0, Moves, Floors) :-
    (   Number > Count
    ->  true
    ;   arg(Number, Moves, move(_, Wishes, Weight, Group, _, Meets)),
        arg(Number, Floors, Old),
        (   hardest(Wishes, Weight, Floor),
            Floor \== Old
        ->  setarg(Number, Floors, Floor),
            lower(Meets, Floor),
            Outcome = changed
        ;   Outcome = Outcome0
        ),
        Next is Number + 1,
        (   arg(Next, Moves, move(_, _, _, Group, _, _))
        ->  floors(Next, Count, Outcome, Moves, Floors)
        ;   Outcome == changed,
            Group < Number
        ->  floors(Group, Count, same, Moves, Floors)
        ;   floors(Next, Count, same, Moves, Floors)
        )
    ).

hardest([], Weight, Weight).
hardest([wish(_, w(Sum0, Latency0, Amounts0), _)|Wishes], w(OwnSum, OwnLatency, OwnAmounts), Floor) :-
    highest(Wishes, Sum0, Sum1, Latency0, Latency1, Amounts0, Amounts1),
    Sum is Sum1 + OwnSum,
    Latency is Latency1 + OwnLatency,
    added(Amounts1, OwnAmounts, Amounts),
    Floor = w(Sum, Latency, Amounts).

highest([], Sum, Sum, Latency, Latency, Amounts, Amounts).
highest([wish(_, w(ItsSum, ItsLatency, Its), _)|Wishes], Sum0, Sum, Latency0, Latency, Amounts0, Amounts) :-
    Sum1 is max(Sum0, ItsSum),
    Latency1 is max(Latency0, ItsLatency),
    greater(Amounts0, Its, Amounts1),
    highest(Wishes, Sum1, Sum, Latency1, Latency, Amounts1, Amounts).

lower([], _).
lower([Wish|Wishes], Floor) :-
    arg(2, Wish, Old),
    (   Old == none
    ->  New = Floor
    ;   least(Old, Floor, New)
    ),
    setarg(2, Wish, New),
    lower(Wishes, Floor).

least(w(Sum1, Latency1, Amounts1), w(Sum2, Latency2, Amounts2), w(Sum, Latency, Amounts)) :-
    Sum is min(Sum1, Sum2),
    Latency is min(Latency1, Latency2),
    lesser(Amounts1, Amounts2, Amounts).

%!  floor(+Need, +Floors, -Floor) is semidet.
%
%   Fails if Need has no supplier.

floor(Need, Floors, Floor) :-
    Need =\= 0,
    Number is lsb(Need),
    Rest is Need /\ (Need - 1),
    arg(Number, Floors, First),
    (   floor(Rest, Floors, Others)
    ->  least(First, Others, Floor)
    ;   Floor = First
    ).
