:- module(greedy, [greedy_plan/4]).

/** <module> A good plan, found at once

Each need is met by the supplier that looks best on its own. For latency alone that is the fastest plan there is.
*/

:- use_module(bitsets).
:- use_module(measures).
:- use_module(pruning).
:- use_module(reachability).

%!  greedy_plan(+Problem, +Space, +Measure, -Plan:list) is det.
%
%   Plan is a list of nodes in an order that can run.

greedy_plan(problem(Goal, _), space(Wanted, Moves, _), Measure, Plan) :-
    findall(Numbers, chosen(Wanted, Moves, Measure, Numbers), [Chosen]),     % backtracking clears the estimates
    maplist(move_node(Moves), Chosen, Plan0),
    (   Measure == latency
    ->  Plan1 = Plan0
    ;   map_list_to_pairs(lightness(Measure), Plan0, Pairs),
        keysort(Pairs, Heaviest),
        foldl(spare(Goal), Heaviest, Plan0, Plan1)
    ),
    in_order(Plan1, Plan).

chosen(Wanted, Moves, Measure, Numbers) :-
    compound_name_arguments(Moves, _, List),
    estimate_all(List, Measure),
    foldl(supply(Measure, Moves), Wanted, 0, Done),
    members(Done, Numbers).

%   A wish's estimate is e(Amount, Depth, Supplier). Depth grows along every chain, so that free ops cannot end up
%   supplying each other.

estimate_all(Moves, Measure) :-
    foldl(estimate(Measure), Moves, 1-same, _-Outcome),
    (   Outcome == same
    ->  true
    ;   estimate_all(Moves, Measure)
    ).

estimate(Measure, move(_, Wishes, _, _, node(_, _, Op), Meets), Number-Outcome0, Next-Outcome) :-
    Next is Number + 1,
    (   foldl(with_wish(Measure), Wishes, 0-0, Before-Below)
    ->  measure(Measure, Op, Own),
        Amount is Before + Own,
        Depth is Below + 1,
        foldl(improve(e(Amount, Depth, Number)), Meets, Outcome0, Outcome)
    ;   Outcome = Outcome0
    ).

with_wish(Measure, wish(_, _, e(Own, Below, _)), Amount0-Depth0, Amount-Depth) :-
    (   Measure == latency
    ->  Amount is max(Amount0, Own)
    ;   Amount is Amount0 + Own
    ),
    Depth is max(Depth0, Below).

improve(Estimate, Wish, Outcome0, Outcome) :-
    arg(3, Wish, Old),
    (   ( Old == none ; Estimate @< Old )
    ->  setarg(3, Wish, Estimate),
        Outcome = changed
    ;   Outcome = Outcome0
    ).

supply(Measure, Moves, wish(Set, _, e(_, _, Number)), Done0, Done) :-
    (   (   getbit(Done0, Number) =:= 1
        ;   Measure \== latency,
            Set /\ Done0 =\= 0
        )
    ->  Done = Done0
    ;   arg(Number, Moves, move(_, Wishes, _, _, _, _)),
        foldl(supply(Measure, Moves), Wishes, Done0, Done1),
        Done is Done1 \/ 1 << Number
    ).

lightness(Measure, node(_, _, Op), Lightness) :-
    measure(Measure, Op, Amount),
    Lightness is -Amount.

spare(Goal, _-Node, Plan0, Plan) :-
    exclude(==(Node), Plan0, Others),
    runnable_ops(Others, 0, Alive, Dead),
    (   all_met(Goal, Alive)
    ->  exclude(among(Dead), Others, Plan)
    ;   Plan = Plan0
    ).

among(Nodes, node(Id, _, _)) :-
    memberchk(node(Id, _, _), Nodes).
