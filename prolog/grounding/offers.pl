:- module(offers, [world/3, world_cells/4, offers/4, offered/3, offer_fields/2, offer_has/2, pool_offer/4, pool/3]).

/** <module> What a graph offers, and how an op asks for it

An Offer is offer(Op, Output, Field, Value): that output, whole or by one Field. An Arg is
arg(Name, Demand, Need, Uses), and a Demand stands for the offers that can fill it, which are looked up only once the
graph is whole:

  - slot(Slot), all that a slot holds; fitting(Slot), those that meet Need; same(Slot, Field, Value), those of one value
  - having(Slot, Fields), those of the world's own that have these fields
  - offers(Offers), pool(Key), or in(World, Demand) for a world other than the op's
*/

:- use_module(library(assoc)).
:- use_module(values).

%!  world(+Graph, +Name, -World) is semidet.

world(Graph, Name, World) :-
    get_dict(worlds, Graph, Worlds),
    World = world(Name, _, _, _),
    memberchk(World, Worlds).

%!  world_cells(+Graph, +Name, -Cells, -Borrowed) is det.

world_cells(Graph, Name, Cells, Borrowed) :-
    world(Graph, Name, world(_, Cells, _, Borrowed)).

%!  offer_fields(+Offer, ?Fields) is semidet.

offer_fields(offer(_, _, Field, v(_, Known, _)), Fields) :-
    (   Field == []
    ->  Fields = Known
    ;   Fields = []
    ).

%!  offer_has(+Fields, +Offer) is semidet.

offer_has(Fields, Offer) :-
    offer_fields(Offer, Known),
    ord_subset(Fields, Known).

%!  pool_offer(+Graph, +Key, +Offer, -New:boolean) is det.
%!  pool(+Graph, +Key, -Offers) is det.

pool_offer(Graph, Key, Offer, New) :-
    get_dict(pools, Graph, Pools0),
    (   get_assoc(Key, Pools0, Pool)
    ->  New = false,
        arg(1, Pool, Offers),
        setarg(1, Pool, [Offer|Offers])
    ;   New = true,
        put_assoc(Key, Pools0, pool([Offer]), Pools),
        b_set_dict(pools, Graph, Pools)
    ).

pool(Graph, Key, Offers) :-
    get_dict(pools, Graph, Pools),
    (   get_assoc(Key, Pools, pool(Found))
    ->  Offers = Found
    ;   Offers = []
    ).

%!  offers(+Graph, +World, +Arg, -Offers) is det.

offers(Graph, World, arg(_, Demand, Need, _), Offers) :-
    demanded(Demand, Graph, World, Need, Offers).

demanded(slot(Slot), Graph, Name, _, Offers) :-
    world(Graph, Name, world(_, Cells, _, Borrowed)),
    cell_offers(Cells, Slot, Own),
    (   compound(Borrowed)
    ->  cell_offers(Borrowed, Slot, Others),
        append(Others, Own, Offers)
    ;   Offers = Own
    ).
demanded(fitting(Slot), Graph, Name, Need, Offers) :-
    demanded(slot(Slot), Graph, Name, Need, All),
    get_dict(w, Graph, W),
    include(offer_meets(W, Need), All, Offers).
demanded(same(Slot, Field, Value), Graph, Name, Need, Offers) :-
    demanded(slot(Slot), Graph, Name, Need, All),
    include(offer_of(Field, Value), All, Offers).
demanded(having(Slot, Fields), Graph, Name, _, Offers) :-
    world_cells(Graph, Name, Cells, _),
    cell_offers(Cells, Slot, All),
    include(offer_has(Fields), All, Offers).
demanded(offers(Offers), _, _, _, Offers).
demanded(pool(Key), Graph, _, _, Offers) :-
    pool(Graph, Key, Offers).
demanded(in(Name, Demand), Graph, _, Need, Offers) :-
    demanded(Demand, Graph, Name, Need, Offers).

cell_offers(Cells, Slot, Offers) :-
    arg(Slot, Cells, Cell),
    (   var(Cell)
    ->  Offers = []
    ;   arg(1, Cell, Offers)
    ).

offer_meets(W, Need, offer(_, _, Field, Value)) :-
    meets(W, Field, Value, Need).

offer_of(Field, Value, offer(_, _, Field, Value)).

%!  offered(+Graph, ?World, -Offer) is nondet.

offered(Graph, Name, Offer) :-
    get_dict(worlds, Graph, Worlds),
    member(world(Name, Cells, _, _), Worlds),
    arg(_, Cells, Cell),
    nonvar(Cell),
    arg(1, Cell, Offers),
    member(Offer, Offers).
