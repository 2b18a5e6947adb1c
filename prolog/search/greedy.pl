:- module(greedy, [greedy_plan/3]).

/** <module> A good plan, found at once

Each need is met by the supplier that looks best on its own. For latency alone that is the fastest plan there is.
*/

:- use_module(bitsets).
:- use_module(measures).
:- use_module(reachability).

%!  greedy_plan(+Problem, +Measure, -Plan:list) is det.
%
%   Plan is a list of nodes in an order that can run.

greedy_plan(problem(Goal, Nodes), Measure, Plan) :-
    (   last(Nodes, node(Size, _, _))
    ->  true
    ;   Size = 0
    ),
    compound_name_arity(Estimates, estimates, Size),
    estimate_all(Nodes, Measure, Estimates),
    foldl(supply(Measure, Estimates), Goal, 0-[], _-Reversed),
    reverse(Reversed, Plan0),
    (   Measure == latency
    ->  Plan1 = Plan0
    ;   map_list_to_pairs(lightness(Measure), Plan0, Pairs),
        keysort(Pairs, Heaviest),
        foldl(spare(Goal), Heaviest, Plan0, Plan1)
    ),
    in_order(Plan1, Plan).

%   An estimate is e(Amount, Depth, Node). Depth grows along every chain, so free ops cannot end up supplying each other.

estimate_all(Nodes, Measure, Estimates) :-
    foldl(estimate(Measure, Estimates), Nodes, same, Outcome),
    (   Outcome == same
    ->  true
    ;   estimate_all(Nodes, Measure, Estimates)
    ).

estimate(Measure, Estimates, Node, Outcome0, Outcome) :-
    Node = node(Id, Needs, Op),
    arg(Id, Estimates, Old),
    (   foldl(need_estimate(Measure, Estimates), Needs, 0-0, Before-Below),
        measure(Measure, Op, Own),
        Amount is Before + Own,
        Depth is Below + 1,
        \+ ( nonvar(Old), Old = e(OldAmount, OldDepth, _), OldAmount-OldDepth @=< Amount-Depth )
    ->  setarg(Id, Estimates, e(Amount, Depth, Node)),
        Outcome = changed
    ;   Outcome = Outcome0
    ).

need_estimate(Measure, Estimates, Need, Amount0-Depth0, Amount-Depth) :-
    best_supplier(Need, Estimates, none, e(Own, Below, _)),
    (   Measure == latency
    ->  Amount is max(Amount0, Own)
    ;   Amount is Amount0 + Own
    ),
    Depth is max(Depth0, Below).

best_supplier(Left, Estimates, Best0, Best) :-
    (   Left =:= 0
    ->  Best = Best0
    ;   Id is lsb(Left),
        Rest is Left /\ (Left - 1),
        arg(Id, Estimates, Estimate),
        (   nonvar(Estimate),
            ( Best0 == none ; Estimate @< Best0 )
        ->  best_supplier(Rest, Estimates, Estimate, Best)
        ;   best_supplier(Rest, Estimates, Best0, Best)
        )
    ).

supply(Measure, Estimates, Need, Done0-Plan0, State) :-
    best_supplier(Need, Estimates, none, e(_, _, Node)),
    Node = node(Id, Needs, _),
    (   (   getbit(Done0, Id) =:= 1
        ;   Measure \== latency,
            Need /\ Done0 =\= 0
        )
    ->  State = Done0-Plan0
    ;   foldl(supply(Measure, Estimates), Needs, Done0-Plan0, Done1-Plan1),
        Done is Done1 \/ 1 << Id,
        State = Done-[Node|Plan1]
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
