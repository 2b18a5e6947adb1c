:- module(scope, [cover/3]).

/** <module> The part of a large catalog that can lead to a need

Working back from a need by type and home finds the actions that could serve it, nearest first. An action's distance is
the least weight of a chain from it to the need, so a plan that weighs less than the first action left out is the best
of the whole catalog.

The mode is backward(Cap, Reach, Held). Past Cap actions, `too_big` is thrown if Reach is `whole`; if it is
within(Measure, Distance) the rest are left out, as are those beyond Distance, and the graph's radius says where that
happened. Held lists the values that the job starts with, if it has just one subject: what they meet is not looked for.
*/

:- use_module(library(assoc)).
:- use_module(library(heaps)).
:- use_module('../facts').
:- use_module('../lookups').
:- use_module(graph).
:- use_module(index).
:- use_module(values).

%!  cover(+Graph, +World, +Need) is det.
%
%   Make sure that World offers whatever can meet Need.

cover(Graph, World, Need) :-
    (   _{w: W, mode: backward(Cap, Reach, Held)} :< Graph
    ->  once(sizes(W, _, Count)),
        compound_name_arity(Marks, marks, Count),
        empty_heap(Heap0),
        setup_call_cleanup(trie_new(Seen),
                           ( Walk = walk(W, Reach, Held, Seen, Marks),
                             want(Walk, 0, Need, Heap0, Heap),
                             nearest(Heap, Walk, Cap, [], Actions, Radius)
                           ),
                           trie_destroy(Seen)),
        narrow_radius(Graph, Radius),
        admit(Graph, World, Actions),
        (   member(Action, Actions),
            starter(W, Action, true)
        ->  admit(Graph, [], Actions)
        ;   true
        )
    ;   true
    ).

narrow_radius(Graph, Radius) :-
    get_dict(radius, Graph, Before),
    (   Radius @< Before
    ->  b_set_dict(radius, Graph, Radius)
    ;   true
    ).

nearest(Heap0, Walk, Room, Actions0, Actions, Radius) :-
    Walk = walk(_, Reach, _, _, _),
    (   get_from_heap(Heap0, Distance-Action, Needs, Heap1)
    ->  (   Reach = within(_, Farthest),
            ( Room =< 0 ; Distance @> Farthest )
        ->  Actions-Radius = Actions0-Distance
        ;   Room =< 0
        ->  throw(too_big)
        ;   foldl(want(Walk, Distance), Needs, Heap1, Heap),
            Left is Room - 1,
            nearest(Heap, Walk, Left, [Action|Actions0], Actions, Radius)
        )
    ;   Actions-Radius = Actions0-inf
    ).

want(Walk, Distance, Need, Heap0, Heap) :-
    Walk = walk(W, _, Held, Seen, _),
    (   trie_insert(Seen, Need),
        \+ ( member(Value, Held), view(W, Value, Field, _), meets(W, Field, Value, Need) )
    ->  Need = need(Type, _, Place, _),
        item(Type, Id),
        findall(Action, server(W, Seen, Id, Place, Action), Actions),
        foldl(queue(Walk, Distance), Actions, Heap0, Heap)
    ;   Heap = Heap0
    ).

%   An action is first met from its nearest need, since needs are visited in the order of their distance.

queue(walk(W, Reach, _, _, Marks), Near, Action, Heap0, Heap) :-
    arg(Action, Marks, Mark),
    (   var(Mark)
    ->  Mark = queued,
        once(action(W, Action, op(What, Args, _, Weights))),
        (   Reach = within(Measure, _)
        ->  arg(Measure, Weights, Own),
            Distance is Near + Own
        ;   Distance = 0
        ),
        further_needs(What, Args, Needs),
        add_to_heap(Heap0, Distance-Action, Needs, Heap)
    ;   Heap = Heap0
    ).

%   An enrichment's record is the very value that was wanted.

further_needs(What, Args, Needs) :-
    (   What = enrich(_, _)
    ->  Args = [_|Others]
    ;   Others = Args
    ),
    maplist(arg(3), Others, Needs).

server(W, Seen, Wanted, Place, Action) :-
    (   Place == any
    ->  Home = any
    ;   arg(1, Place, Connection),
        Home = at(Connection)
    ),
    source_type(W, Seen, Wanted, Home, Type),
    (   giver(W, Type, Connection, Action)
    ;   ancestor(W, Type, Completed),
        trie_insert(Seen, completed(Completed, Home)),
        (   completer(W, Completed, Connection, Action)
        ;   Home \== any,
            completer(W, Completed, [], Action)
        )
    ).

%   A value of Type can be used as a Wanted, or has a key that can.

source_type(W, Seen, Wanted, Home, Type) :-
    trie_insert(Seen, Wanted-Home),
    (   Type = Wanted
    ;   (   type(W, Other, Wanted, _, _, _)
        ;   keyed_by(W, Wanted, Other)
        ),
        source_type(W, Seen, Other, Home, Type)
    ).

keyed_by(W, Type, Record) :-
    property(W, Record, Key, Type, _, _),
    once(type(W, Record, _, _, Keys, _)),
    memberchk(Key, Keys).
