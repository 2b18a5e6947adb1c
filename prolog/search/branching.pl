:- module(branching, [branch_and_bound/5]).

/** <module> The plan of least sum, by branching on landmarks

Every plan has some op of a cut (see landmarks.pl), so each branch takes one of them and forgoes those before it. An op
that is taken must run, so its needs join the goal. The bound is worked out afresh in each branch, and brings a plan
with it: the ops that it freed. It also shows which ops weigh too much to be part of a better plan.
*/

:- use_module(bitsets).
:- use_module(effort).
:- use_module(landmarks).
:- use_module(pruning).

%!  branch_and_bound(+Space, +Deadline, +Ceiling, -Plans:list, -End) is det.
%
%   Plans has the best plan found whose sum is below Ceiling, if any. End is as in regression.pl.

branch_and_bound(Space, Deadline, Ceiling, Plans, End) :-
    network(Space, Network),
    Network = network(_, _, Sums, Goal),
    compound_name_arity(Sums, _, Count),
    Allowed is (1 << (Count + 1)) - 2,
    findall(Op, arg(Op, Sums, 0), Weightless),
    set_of(Weightless, Free),
    closure(Network, Free, progress(0, 0, []), Progress),
    Best = best(Ceiling, none, done),
    branch(Goal, Allowed, 0, Progress, 0, tree(Network, Deadline, Best)),
    Best = best(Sum, Ops, End0),
    (   End0 = stopped(Bound),
        Bound < Sum
    ->  End = End0
    ;   End = done
    ),
    Space = space(_, Moves, _),
    findall(Plan, ( Ops \== none, maplist(move_node(Moves), Ops, Plan) ), Plans).

%   Floor is the best bound known for this branch. Best is best(Sum, Ops, End), and survives backtracking.

branch(Goal, Allowed, Paid, Progress, Floor0, Tree) :-
    Tree = tree(Network, Deadline, Best),
    (   arg(1, Best, Ceiling),
        Floor0 >= Ceiling
    ->  true
    ;   spent(Deadline)
    ->  leave_open(Best, Floor0)
    ;   tightened(Goal, Allowed, Paid, Progress, Tree, Kept, Bound, Left),
        smallest_cut(Network, Goal, Kept, Progress, Cut)
    ->  Floor is max(Floor0, Bound),
        members(Cut, Ops),
        map_list_to_pairs(weight(Left), Ops, Pairs),
        keysort(Pairs, Choices),
        take_each(Choices, Goal, Kept, Paid, Progress, Bound, Floor, Tree)
    ;   true
    ).

weight(Weights, Op, Weight) :-
    arg(Op, Weights, Weight).

leave_open(Best, Floor) :-
    (   arg(3, Best, stopped(Lower)),
        Lower =< Floor
    ->  true
    ;   nb_setarg(3, Best, stopped(Floor))
    ).

take_each([], _, _, _, _, _, _, _).
take_each([Surplus-Op|Choices], Goal0, Allowed0, Paid0, Progress0, Bound, Floor0, Tree) :-
    Tree = tree(Network, _, _),
    Network = network(Ops, _, Sums, _),
    arg(Op, Ops, op(Wanted, _)),
    arg(Op, Sums, Sum),
    Goal is Goal0 \/ Wanted,
    Paid is Paid0 + Sum,
    Floor is max(Floor0, Bound + Surplus),
    Taken is 1 << Op,
    \+ \+ ( closure(Network, Taken, Progress0, Progress),
            branch(Goal, Allowed0, Paid, Progress, Floor, Tree)
          ),
    Allowed is Allowed0 xor Taken,
    take_each(Choices, Goal0, Allowed, Paid0, Progress0, Bound, Floor0, Tree).

%   Fewer ops make smaller cuts and a higher bound, so it is worked out again for as long as many drop out.

tightened(Goal, Allowed0, Paid, Progress, Tree, Allowed, Bound, Left) :-
    Tree = tree(Network, _, Best),
    Network = network(_, _, Sums, _),
    duplicate_term(Sums, Left0),
    arg(1, Best, Ceiling0),
    ascend(Network, Goal, Allowed0, Left0, Ceiling0, Paid-Progress, Bound0-progress(_, _, Ran)),
    offer_plan(Network, Ran, Best),
    arg(1, Best, Ceiling),
    Room is Ceiling - Bound0,
    Room > 0,
    arg(1, Progress, Free),
    Optional is Allowed0 /\ \Free,
    affordable(Optional, Left0, Room, Free, Affordable),
    usable(Network, Goal, Affordable, Progress, Allowed1),
    (   4 * popcount(Allowed1) < 3 * popcount(Allowed0)
    ->  tightened(Goal, Allowed1, Paid, Progress, Tree, Allowed, Bound, Left)
    ;   Allowed-Bound-Left = Allowed1-Bound0-Left0
    ).

affordable(Ops, Left, Room, Kept0, Kept) :-
    (   Ops =:= 0
    ->  Kept = Kept0
    ;   Op is lsb(Ops),
        Rest is Ops /\ (Ops - 1),
        arg(Op, Left, Surplus),
        (   Surplus < Room
        ->  Kept1 is Kept0 \/ 1 << Op
        ;   Kept1 = Kept0
        ),
        affordable(Rest, Left, Room, Kept1, Kept)
    ).

usable(Network, Goal, Ops, Progress, Usable) :-
    closure(Network, Ops, Progress, progress(_, Met, _)),
    Goal /\ Met =:= Goal,
    arg(2, Network, Needs),
    compound_name_arity(Needs, _, Count),
    Unmet is ((1 << (Count + 1)) - 2) /\ \Met,
    users_of(Unmet, Needs, 0, Stuck),
    Usable is Ops /\ \Stuck.

offer_plan(network(Ops, _, Sums, Goal), Ran, Best) :-
    needed(Ran, Ops, Sums, Goal, 0, Sum, [], Plan),
    (   arg(1, Best, Ceiling),
        Sum < Ceiling
    ->  nb_setarg(1, Best, Sum),
        nb_setarg(2, Best, Plan)
    ;   true
    ).

needed([], _, _, _, Sum, Sum, Plan, Plan).
needed([Op-Met|Ran], Ops, Sums, Open0, Sum0, Sum, Plan0, Plan) :-
    (   Met /\ Open0 =:= 0
    ->  needed(Ran, Ops, Sums, Open0, Sum0, Sum, Plan0, Plan)
    ;   arg(Op, Ops, op(Wanted, _)),
        arg(Op, Sums, Own),
        Open is Open0 \/ Wanted,
        Sum1 is Sum0 + Own,
        needed(Ran, Ops, Sums, Open, Sum1, Sum, [Op|Plan0], Plan)
    ).
