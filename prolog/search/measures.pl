:- module(measures, [measure/3, weighed/3, leading_part/3, policy_caps/2, cap/3, within_caps/3, in_units/3]).

/** <module> What a plan is judged by

The measures are cost, risk (as hazard), steps and detours, which add up over a plan's ops, and latency, which is the
critical path. A detour is a narrowing, a choice, or a read that waits for a write: it only breaks ties.

A Scale is scale(Summed, Timed, Extras). Under it an op weighs w(Sum, Latency, Amounts): Sum folds the measures Summed
into one number, the first of them weighing most; Latency is 0 unless Timed; and Amounts has the measures Extras.
*/

:- use_module('../policy').

%!  measure(+Measure, +Op, -Amount:integer) is det.

measure(Measure, Op, Amount) :-
    (   Op = late(_, Early)
    ->  measure(Measure, Early, Own),
        (   Measure == detours
        ->  Amount is Own + 1
        ;   Amount = Own
        )
    ;   amount(Measure, Op, Amount)
    ).

amount(cost, op(_, _, _, weights(Cost, _, _, _)), Cost).
amount(latency, op(_, _, _, weights(_, Latency, _, _)), Latency).
amount(risk, op(_, _, _, weights(_, _, Hazard, _)), Hazard).
amount(steps, op(What, _, _, _), Count) :-
    (   counted(What)
    ->  Count = 1
    ;   Count = 0
    ).
amount(detours, op(What, _, _, _), Count) :-
    (   ( What == only ; What = choose(_) )
    ->  Count = 1
    ;   Count = 0
    ).

counted(read(_, _)).
counted(enrich(_, _)).
counted(adapt(_, _)).
counted(named(_, _, _, _, _)).

%!  weighed(+Scale, +Nodes, -Weighed) is det.
%
%   Weighed is weighed(Weights, Unit), with one weight a node. Unit is what leading_part/3 needs to unfold a Sum.

weighed(scale(Summed, Timed, Extras), Nodes, weighed(Weights, Unit)) :-
    folded(Summed, Nodes, Sums, Unit),
    weights(Nodes, Sums, Timed, Extras, Weights).

%   Dividing by the common factor keeps sums within a machine word.

folded([], Nodes, Zeros, unit(1, 1)) :-
    amounts(Nodes, none, Zeros, 0, _).
folded([Measure|Lesser], Nodes, Sums, unit(Factor, Room)) :-
    folded(Lesser, Nodes, Rests, _),
    amounts(Nodes, Measure, Amounts, 0, Factor),
    sum_list(Rests, Most),
    Room is Most + 1,
    (   Factor =:= 0
    ->  Sums = Rests
    ;   fold(Amounts, Rests, Factor, Room, Sums)
    ).

amounts([], _, [], Factor, Factor).
amounts([node(_, _, Op)|Nodes], Measure, [Amount|Amounts], Factor0, Factor) :-
    (   Measure == none
    ->  Amount = 0
    ;   measure(Measure, Op, Amount)
    ),
    Factor1 is gcd(Factor0, Amount),
    amounts(Nodes, Measure, Amounts, Factor1, Factor).

fold([], [], _, _, []).
fold([Amount|Amounts], [Rest|Rests], Factor, Room, [Sum|Sums]) :-
    Sum is Amount // Factor * Room + Rest,
    fold(Amounts, Rests, Factor, Room, Sums).

weights([], [], _, _, []).
weights([node(_, _, Op)|Nodes], [Sum|Sums], Timed, Extras, [w(Sum, Latency, Amounts)|Weights]) :-
    (   Timed == true
    ->  measure(latency, Op, Latency)
    ;   Latency = 0
    ),
    extras(Extras, Op, Amounts),
    weights(Nodes, Sums, Timed, Extras, Weights).

extras([], _, []).
extras([Measure|Measures], Op, [Amount|Amounts]) :-
    measure(Measure, Op, Amount),
    extras(Measures, Op, Amounts).

%!  leading_part(+Unit, +Sum, -Amount) is det.

leading_part(unit(Factor, Room), Sum, Amount) :-
    Amount is Sum // Room * Factor.

%!  in_units(+Measure, +Amount:integer, -Figure:float) is det.

in_units(cost, Amount, Credits) :-
    Credits is Amount / 1.0e9.
in_units(latency, Amount, Milliseconds) :-
    Milliseconds is Amount / 1.0e6.
in_units(risk, Hazard, Risk) :-
    Risk is 1 - exp(-Hazard / 1.0e11).

%!  policy_caps(+Policy, -Caps:list(pair)) is det.
%
%   Caps has Measure-Most for each measure that policy limits.

policy_caps(Policy, Caps) :-
    findall(Measure-Most, ( limit(Policy, Measure, Bound, _), cap(Measure, Bound, Most) ), Found),
    msort(Found, Ascending),
    sort(1, @<, Ascending, Caps).

%!  cap(+Measure, +Figure, -Most:integer) is semidet.

cap(cost, Credits, Most) :-
    Most is floor(rationalize(Credits) * 1_000_000_000).
cap(latency, Milliseconds, Most) :-
    Most is floor(rationalize(Milliseconds) * 1_000_000).
cap(risk, Risk, Most) :-
    Risk < 1,
    Most is round(-log(1 - Risk) * 1.0e11) + 20.       % each op's hazard was rounded
cap(steps, Most, Most).

%!  within_caps(+Caps, +Plan:list, -Totals) is semidet.
%
%   Plan is a list of nodes, each after its suppliers. Totals has Measure-Amount for cost, latency, risk and steps.

within_caps(Caps, Plan, [latency-Latency|Totals]) :-
    findall(Measure-Total,
            ( member(Measure, [cost, risk, steps]),
              amounts(Plan, Measure, Amounts, 0, _),
              sum_list(Amounts, Total)
            ),
            Totals),
    foldl(finish, Plan, []-0, _-Latency),
    forall(member(Measure-Most, Caps), ( memberchk(Measure-Total, [latency-Latency|Totals]), Total =< Most )).

finish(node(Id, Needs, Op), Ends-Last0, [Id-End|Ends]-Last) :-
    (   Op = late(_, op(gate, _, _, _))
    ->  End = Last0
    ;   foldl(met_by(Ends), Needs, 0, Start),
        measure(latency, Op, Latency),
        End is Start + Latency
    ),
    Last is max(Last0, End).

met_by(Ends, Need, Start0, Start) :-
    findall(End, ( member(Id-End, Ends), getbit(Need, Id) =:= 1 ), Times),
    min_list(Times, Earliest),
    Start is max(Start0, Earliest).
