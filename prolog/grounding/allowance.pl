:- module(allowance, [with_allowance/2, allowance_option/2, pay/1, answered/1, metered/1, searching/3]).

/** <module> How much one question may do outside the search

An allowance is counted in work and never in time, so that the same question gets the same answer on any machine. A unit
is about one inference of grounding. That is paid for by the piece, because the inferences that it really takes depend
on which placements earlier questions have worked out. Backtracking gives nothing back.

Work that the allowance does not cover throws `too_large`. Outside with_allowance/2 there is no limit.
*/

:- meta_predicate with_allowance(+, 0), metered(0), searching(+, -, 0).

%!  allowance_option(+Options, -Units) is det.

allowance_option(Options, Units) :-
    option(allowance(Units), Options, 8_000_000).

%!  with_allowance(+Units, :Goal) is semidet.
%
%   A question that is asked on the way to answering another draws on that one's allowance, and not on Units.

with_allowance(Units, Goal) :-
    (   current(_)
    ->  once(Goal)
    ;   duplicate_term(left(Units), Allowance),
        b_setval(allowance, Allowance),
        once(Goal),
        b_setval(allowance, none)
    ).

current(Allowance) :-
    nb_current(allowance, Allowance),
    Allowance = left(_).

%!  pay(+Work) is det.

pay(Work) :-
    (   current(Allowance)
    ->  price(Work, Price),
        spend(Allowance, Price),
        (   arg(1, Allowance, Left),
            Left < 0
        ->  throw(too_large)
        ;   true
        )
    ;   true
    ).

spend(Allowance, Price) :-
    arg(1, Allowance, Before),
    Left is Before - Price,
    nb_setarg(1, Allowance, Left).

%   A set of ops is as wide as the graph, so some work gets dearer as that grows.

price(servers(Count), Price) :-
    Price is Count * 25.
price(ops(Count), Price) :-
    Price is Count * 200.
price(gathering(Count, Width), Price) :-
    Price is Count * (100 + Width // 64).
price(arranging(Count, Width), Price) :-
    Price is Count * (200 + Width // 16).
price(lookups(Inferences), Price) :-
    Price is Inferences * 2 // 3.

%!  answered(+Outcome) is det.
%
%   A question that ran out must not pass for one that has no plan.

answered(Outcome) :-
    (   Outcome == too_large
    ->  throw(too_large)
    ;   true
    ).

%!  metered(:Goal) is semidet.
%
%   Goal only looks facts up, so its inferences do not depend on what earlier questions worked out.

metered(Goal) :-
    (   current(left(Left))
    ->  Limit is max(1, Left * 3 // 2),
        counted(call_with_inference_limit(Goal, Limit, Result), Inferences),
        (   Result == inference_limit_exceeded
        ->  throw(too_large)
        ;   pay(lookups(Inferences))
        )
    ;   once(Goal)
    ).

%!  searching(+Effort, -Allowed, :Goal) is semidet.
%
%   Goal is a search that keeps within Allowed: the whole Effort, unless grounding has left too little time for it. What
%   it finds is kept even if that ends the allowance.

searching(Effort, Allowed, Goal) :-
    current(Allowance),
    arg(1, Allowance, Left),
    Allowed is max(0, min(Effort, 5 * Left)),
    counted(Goal, Inferences),
    Price is Inferences // 4,
    spend(Allowance, Price).

counted(Goal, Inferences) :-
    statistics(inferences, Before),
    once(Goal),
    statistics(inferences, After),
    Inferences is After - Before.
