:- module(landmarks, [network/2, ascend/7, smallest_cut/5, closure/4, users_of/4]).

/** <module> A strong lower bound for problems that are full of cycles

Take a zone of needs that includes one that must be met. Whichever of them is met first is met by an op that itself has
no need in the zone, so every plan has an op of that cut. The least weight in the cut is added to the bound and taken
off all its ops, so that nothing is counted twice. That frees some op, the zone grows past it, and so on until free ops
alone meet the goal. This is the landmark-cut bound, with cuts found as in dual ascent for Steiner trees: on bitsets,
and with no pass over the whole problem.

A Network is network(Ops, Needs, Sums, Goal), in which needs are numbered too, hardest first, and Goal is a set:

  - Ops has op(Wanted, Met): the op's needs, and those that it meets
  - Needs has need(Suppliers, Users), two sets of ops
  - Sums has each op's weight

Progress is progress(Free, Met, Ran): the ops that weigh nothing now, the needs that they meet, and Op-NewlyMet for
each one that met some, latest first.
*/

:- use_module(library(assoc)).
:- use_module(bitsets).

%!  network(+Space, -Network) is det.
%
%   The wishes of Space have their floors.

network(space(Wanted, Moves, _), network(Ops, Needs, Sums, Goal)) :-
    findall(Easiness-Set,
            ( arg(_, Moves, move(_, _, _, _, _, Meets)),
              member(wish(Set, w(Floor, _, _), _), Meets),
              Easiness is -Floor
            ),
            Repeated),
    sort(Repeated, Ranked),
    findall(Set-Number, nth1(Number, Ranked, _-Set), Pairs),
    list_to_assoc(Pairs, Numbers),
    numbered(Numbers, Wanted, Goal),
    findall(op(Taken, Met),
            ( arg(_, Moves, move(_, Wishes, _, _, _, Meets)),
              numbered(Numbers, Wishes, Taken),
              numbered(Numbers, Meets, Met)
            ),
            OpList),
    compound_name_arguments(Ops, ops, OpList),
    findall(need(Set, 0), member(Set-_, Pairs), NeedList),
    compound_name_arguments(Needs, needs, NeedList),
    forall(( arg(Op, Ops, op(Taken, _)), members(Taken, Own), member(Need, Own) ), note_user(Needs, Need, Op)),
    findall(Sum, arg(_, Moves, move(_, _, w(Sum, _, _), _, _, _)), SumList),
    compound_name_arguments(Sums, sums, SumList).

numbered(Numbers, Wishes, Needs) :-
    findall(Number, ( member(wish(Set, _, _), Wishes), get_assoc(Set, Numbers, Number) ), List),
    set_of(List, Needs).

note_user(Needs, Number, Op) :-
    arg(Number, Needs, Need),
    arg(2, Need, Users0),
    Users is Users0 \/ 1 << Op,
    nb_setarg(2, Need, Users).

%!  closure(+Network, +Ops, +Progress0, -Progress) is det.
%
%   Make Ops free, and run all that can then run.

closure(Network, New, progress(Free0, Met0, Ran0), progress(Free, Met, Ran)) :-
    Free is Free0 \/ New,
    run(New, Network, Free, Met0, Met, Ran0, Ran).

run(Waiting, Network, Free, Met0, Met, Ran0, Ran) :-
    (   Waiting =:= 0
    ->  Met = Met0,
        Ran = Ran0
    ;   Op is lsb(Waiting),
        Rest is Waiting /\ (Waiting - 1),
        Network = network(Ops, Needs, _, _),
        arg(Op, Ops, op(Wanted, Gives)),
        (   Wanted /\ Met0 =:= Wanted,
            New is Gives /\ \Met0,
            New =\= 0
        ->  Met1 is Met0 \/ New,
            users_of(New, Needs, 0, Users),
            Next is Rest \/ (Users /\ Free),
            run(Next, Network, Free, Met1, Met, [Op-New|Ran0], Ran)
        ;   run(Rest, Network, Free, Met0, Met, Ran0, Ran)
        )
    ).

%!  users_of(+Set, +Needs, +Users0, -Users) is det.

users_of(Left, Needs, Users0, Users) :-
    (   Left =:= 0
    ->  Users = Users0
    ;   Need is lsb(Left),
        arg(Need, Needs, need(_, Own)),
        Users1 is Users0 \/ Own,
        Rest is Left /\ (Left - 1),
        users_of(Rest, Needs, Users1, Users)
    ).

%!  smallest_cut(+Network, +Goal, +Allowed, +Progress, -Cut) is semidet.
%
%   Fails if the free ops meet Goal already.

smallest_cut(Network, Goal, Allowed, Progress, Cut) :-
    zones(Network, Goal, Allowed, Progress, [_-zone(_, _, _, _, Cut)|_]).

zones(Network, Goal, Allowed, Progress, Zones) :-
    arg(2, Progress, Met),
    Open is Goal /\ \Met,
    members(Open, Roots),
    maplist(new_zone(Network, Allowed, Progress), Roots, Unsorted),
    keysort(Unsorted, Zones).

%   zone(Root, Needs, Suppliers, Users, Cut), keyed by the size of its cut.

new_zone(Network, Allowed, Progress, Root, Zone) :-
    enlarged(Root, Network, Allowed, Progress, Root, 0, 0, 0, Zone).

enlarged(Need, Network, Allowed, Progress, Root, Needs0, Suppliers0, Users0, Zone) :-
    arg(2, Network, Table),
    arg(Need, Table, need(OwnSuppliers, OwnUsers)),
    Needs is Needs0 \/ 1 << Need,
    Suppliers is Suppliers0 \/ OwnSuppliers,
    Users is Users0 \/ OwnUsers,
    Cut is Suppliers /\ Allowed /\ \Users,
    closed(Cut, Network, Allowed, Progress, Root, Needs, Suppliers, Users, Zone).

%   A free op in the cut cannot run yet, so the hardest of its unmet needs, which has the lowest number, joins the zone.

closed(Cut, Network, Allowed, Progress, Root, Needs, Suppliers, Users, Zone) :-
    Progress = progress(Free, Met, _),
    Stuck is Cut /\ Free,
    (   Stuck =:= 0
    ->  Size is popcount(Cut),
        Zone = Size-zone(Root, Needs, Suppliers, Users, Cut)
    ;   Op is lsb(Stuck),
        arg(1, Network, Ops),
        arg(Op, Ops, op(Wanted, _)),
        Need is lsb(Wanted /\ \Met),
        enlarged(Need, Network, Allowed, Progress, Root, Needs, Suppliers, Users, Zone)
    ).

%!  ascend(+Network, +Goal, +Allowed, +Left, +Ceiling, +Start:pair, -End:pair) is semidet.
%
%   Raise Bound-Progress until the free ops meet Goal. Left has each op's weight, and is lowered in place. Fails if the
%   Allowed ops cannot meet Goal for less than Ceiling.

ascend(Network, Goal, Allowed, Left, Ceiling, Bound0-Progress0, End) :-
    zones(Network, Goal, Allowed, Progress0, Zones),
    climb(Zones, Network, Allowed, Left, Ceiling, Bound0, Progress0, End).

climb([], _, _, _, _, Bound, Progress, Bound-Progress).
climb([_-Zone0|Zones0], Network, Allowed, Left, Ceiling, Bound0, Progress0, End) :-
    (   refreshed(Zone0, Network, Allowed, Progress0, Size-Zone)
    ->  (   Zones0 = [Next-_|_],
            Next < Size
        ->  keysort([Size-Zone|Zones0], Zones),
            climb(Zones, Network, Allowed, Left, Ceiling, Bound0, Progress0, End)
        ;   Size > 0,
            arg(5, Zone, Cut),
            lightest(Cut, Left, Ceiling, Least, Members),
            Bound is Bound0 + Least,
            Bound < Ceiling,
            lower(Members, Left, Least, 0, Freed),
            closure(Network, Freed, Progress0, Progress),
            climb([Size-Zone|Zones0], Network, Allowed, Left, Ceiling, Bound, Progress, End)
        )
    ;   climb(Zones0, Network, Allowed, Left, Ceiling, Bound0, Progress0, End)
    ).

refreshed(zone(Root, Needs, Suppliers, Users, Cut), Network, Allowed, Progress, Zone) :-
    arg(2, Progress, Met),
    (   Needs /\ Met =:= 0
    ->  closed(Cut, Network, Allowed, Progress, Root, Needs, Suppliers, Users, Zone)
    ;   getbit(Met, Root) =:= 0,
        new_zone(Network, Allowed, Progress, Root, Zone)
    ).

lightest(Cut, Left, Least0, Least, Members) :-
    (   Cut =:= 0
    ->  Least = Least0,
        Members = []
    ;   Op is lsb(Cut),
        arg(Op, Left, Weight),
        Least1 is min(Least0, Weight),
        Members = [Op-Weight|Others],
        Rest is Cut /\ (Cut - 1),
        lightest(Rest, Left, Least1, Least, Others)
    ).

lower([], _, _, Freed, Freed).
lower([Op-Weight0|Members], Left, Least, Freed0, Freed) :-
    Weight is Weight0 - Least,
    setarg(Op, Left, Weight),
    (   Weight =:= 0
    ->  Freed1 is Freed0 \/ 1 << Op
    ;   Freed1 = Freed0
    ),
    lower(Members, Left, Least, Freed1, Freed).
