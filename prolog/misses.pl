:- module(misses, [nearest_misses/5, tool_need/5]).

/** <module> Why no plan exists under any policy: the nearest miss, and the smallest change that would mend it

Works back from a goal through the tools and adapters that could give it, until it comes to a need that none of them
can help with. Values, a list of value(Type, Fields, Home), is all that can be had.

A need is need(Type, Fields, Home, For). Home is a connection or `[]`, and For is goal(Name), tool(Name, Input) or
adapter(Name). A Miss is miss(Cause, Fix, Place): two reasons (see `sentences`), and the definition to open, as a path
that starts with tools, adapters, types or job.
*/

:- use_module(facts).
:- use_module(lookups).

%!  nearest_misses(+W, +Values, +Needs, +Reach, -Misses:list) is det.
%
%   A miss is nearer the fewer other needs stay unmet on its way to the goal; then, the more of it is already there.
%   Reach is `any`, or `near` for only those where some of it is.

nearest_misses(W, Values, Needs, Reach, Misses) :-
    givers(W, Givers),
    findall(way(0, 0, Need), ( member(Need, Needs), \+ met(W, Values, Need) ), Ways),
    empty_assoc(Seen),
    trace(Ways, world(W, Values, Givers), Seen, Scored),
    keysort(Scored, Sorted),
    findall(Miss,
            ( Sorted = [Best-_|_],
              once(( Reach == any ; Best = score(_, Rank, _), Rank =< 4 )),
              member(Best-Miss, Sorted)
            ),
            Nearest),
    list_to_set(Nearest, Distinct),
    findall(Miss, ( nth1(Place, Distinct, Miss), Place =< 3 ), Misses).

%   Givers maps a type to what gives it, itself or as a key: giver(Name, Kind, Output, Provides, Needs).

givers(W, Givers) :-
    findall(Type-Giver, ( giver(W, Giver), gives(W, Giver, Type) ), Pairs),
    keysort(Pairs, Sorted),
    group_pairs_by_key(Sorted, Groups),
    list_to_assoc(Groups, Givers).

giver(W, giver(Name, Kind, Output, Provides, Needs)) :-
    tool(W, Name, Connector, Effect, Inputs, Outputs, _, Traits),
    instance(W, Connector, Connection),
    member(output(Output, Provides), Outputs),
    (   Effect \== read
    ->  Kind = write(Effect, Connection)
    ;   memberchk(relationship(Relationship), Traits)
    ->  Kind = relationship(Relationship)
    ;   member(input(Input, _, _, _, Its), Inputs),
        Its == [from_job]
    ->  Kind = set(Input)
    ;   Kind = read(Connection)
    ),
    findall(Need, ( member(Taken, Inputs), tool_need(W, Name, Connection, Taken, Need) ), Needs).
giver(W, giver(Name, adapter(Mappings), Target, Provides, [need(Source, Fields, [], adapter(Name))])) :-
    adapter(W, Name, Source, Target, Anchor, Mappings, _),
    pairs_keys(Mappings, Provides),
    exclude(==([]), [Anchor], Fields).

gives(W, giver(_, _, Output, _, _), Type) :-
    (   ancestor(W, Output, Type)
    ;   Output = list(Item),
        ancestor(W, Item, Type)
    ;   Output \= page(_),
        item(Output, Record),
        key_of(W, Record, _, KeyType),
        ancestor(W, KeyType, Type)
    ).

key_of(W, Record, Key, Type) :-
    type(W, Record, _, _, Keys, _),
    member(Key, Keys),
    property(W, Record, Key, Type, _, _),
    Type \== [].

%!  tool_need(+W, +Tool, +Connection, +Input, -Need) is semidet.

tool_need(W, Tool, Connection, input(Name, Type, Fields, _, []), need(Type, Fields, Home, tool(Tool, Name))) :-
    (   (   has_trait(W, Type, identifier)
        ;   member(Field, Fields),
            identifier_field(W, Type, Field)
        )
    ->  Home = Connection
    ;   Home = []
    ).

%   Breadth first, so that each need is first seen by its shortest way.

trace([], _, _, []).
trace([Way|Ways], World, Seen0, Scored) :-
    foldl(visit(World), [Way|Ways], Found, Seen0, Seen),
    pairs_keys_values(Found, Misses, Nexts),
    append(Nexts, Unordered),
    sort(1, @=<, Unordered, Next),
    append(Misses, Here),
    append(Here, Further, Scored),
    trace(Next, World, Seen, Further).

visit(World, way(Others, Depth, Need), Misses-Ways, Seen0, Seen) :-
    Need = need(Type, Fields, Home, _),
    (   get_assoc(Type-Fields-Home, Seen0, _)
    ->  Misses-Ways-Seen = []-[]-Seen0
    ;   put_assoc(Type-Fields-Home, Seen0, seen, Seen),
        findall(score(Others, Rank, Depth)-Miss, once(miss(World, Need, Rank, Miss)), Misses),
        Deeper is Depth + 1,
        findall(way(More, Deeper, Earlier),
                ( blocked(World, Need, Unmet),
                  length(Unmet, Count),
                  More is Others + Count - 1,
                  member(Earlier, Unmet)
                ),
                Ways)
    ).

%   Something would meet the need, but for the needs in Unmet.

blocked(World, need(Type, Fields, Home, _), Unmet) :-
    World = world(W, Values, _),
    candidate(World, Type, giver(_, Kind, Output, Provides, Needs0)),
    item(Output, Record),
    (   key_of(W, Record, Key, KeyType),
        is_a(W, KeyType, Type)
    ->  memberchk(Key, Provides),
        Asked = [Key]
    ;   Asked = Fields
    ),
    (   Kind = read(Connection)
    ->  memberchk(Home, [[], Connection]),
        Needs = Needs0,
        once(( Asked == [] ; member(Field, Asked), memberchk(Field, Provides) ))
    ;   Kind = adapter(Mappings),
        Home == [],
        ord_subset(Asked, Provides),
        Needs0 = [need(Source, Anchor, [], For)],
        findall(Read, ( member(Field, Asked), memberchk(Field-Reads, Mappings), member(Read, Reads) ), More),
        append(Anchor, More, All),
        sort(All, Wanted),
        Needs = [need(Source, Wanted, [], For)]
    ),
    exclude(met(W, Values), Needs, Unmet),
    Unmet \== [].

candidate(world(_, _, Givers), Type, Giver) :-
    get_assoc(Type, Givers, Found),
    member(Giver, Found).

met(W, Values, need(Type, Fields, Home, _)) :-
    at_hand(W, Values, Type, value(_, Had, Lives)),
    ord_subset(Fields, Had),
    ( Home == [] ; Lives == Home ; Lives == anywhere(input) ), !.

at_hand(W, Values, Type, value(Given, Had, Home)) :-
    member(value(Whole, Fields, Home), Values),
    (   is_a(W, Whole, Type)
    ->  Given-Had = Whole-Fields
    ;   (   Whole = list(Record)
        ->  true
        ;   Record = Whole
        ),
        (   is_a(W, Record, Type)
        ->  Given-Had = Record-Fields
        ;   atom(Record),
            key_of(W, Record, Key, Given),
            memberchk(Key, Fields),
            is_a(W, Given, Type),
            Had = []
        )
    ).

%   In order of how much of the need is already there. Rank orders the misses of different needs.

miss(World, need(Type, Fields, Home, For), 1, Miss) :-
    World = world(W, Values, _),
    findall(Count-(Lacking-Value),
            ( at_hand(W, Values, Type, Value),
              Value = value(_, Had, Lives),
              ( Home == [] ; Lives == Home ; Lives == anywhere(input) ),
              ord_subtract(Fields, Had, Lacking),
              length(Lacking, Count)
            ),
            Found),
    keysort(Found, [_-(Lacking-Value)|_]),
    needing(For, Needer),
    lack(World, Needer, Type, Lacking, Value, Miss).
miss(World, need(Type, _, Home, For), 2, miss(Cause, Fix, Place)) :-
    World = world(W, Values, _),
    at_hand(W, Values, Type, value(_, _, Lives)),
    needing(For, Needer),
    place(For, Place),
    (   Lives == []
    ->  Had = "only a draft can be had, which no connection knows"-[]
    ;   Had = "the one that can be had lives at ~w"-[Lives]
    ),
    Cause = "~w needs ~w that lives at ~w, but ~w."-[Needer, type(Type), Home, Had],
    (   candidate(World, Type, giver(_, write(ensure, Home), Record, _, _))
    ->  Fix = "Add an earlier goal, such as {ensure: ~w, at: ~w}."-[type(Record), Home]
    ;   Fix = "Add a tool that looks it up at ~w."-[Home]
    ).
miss(World, need(Type, _, Home, For), 3, miss(Cause, Fix, [tools, Tool])) :-
    World = world(W, Values, _),
    candidate(World, Type, giver(Tool, Kind, Output, _, Needs)),
    forall(member(Need, Needs), met(W, Values, Need)),
    unusable(Kind, Output, Home, Needs, Why, Fix),
    needing(For, Needer),
    Cause = "~w needs ~w. ~w gives that, but ~w."-[Needer, type(Type), Tool, Why].
miss(world(W, Values, _), need(Type, _, Home, For), 3, miss(Cause, Fix, Place)) :-
    member(value(Whole, Fields, Lives), Values),
    Whole \= page(_),
    memberchk(Home, [[], Lives]),
    item(Whole, Record),
    type(W, Record, _, _, Keys, _),
    property(W, Record, Field, Its, _, _),
    is_a(W, Its, Type),
    needing(For, Needer),
    Start = "~w needs ~w. The field `~w` of ~w holds one"-[Needer, type(Type), Field, type(Record)],
    (   \+ memberchk(Field, Keys)
    ->  Cause = "~w, but is no key, so it may be about someone else."-[Start],
        Fix = "Name it with `follow` or `set`; or, if it identifies the record, list it in `x_keys`."-[],
        Place = [types, Record]
    ;   \+ memberchk(Field, Fields),
        Cause = "~w, but nothing provides it."-[Start],
        Fix = "Map `~w` in a tool that gives the record, or add one that enriches it."-[Field],
        place(For, Place)
    ).
miss(World, need(Type, _, Home, For), Rank, miss(Cause, Fix, Place)) :-
    World = world(W, Values, _),
    needing(For, Needer),
    place(For, Place),
    (   Home == []
    ->  Cause = "~w needs ~w, and nothing that can be reached gives it."-[Needer, type(Type)]
    ;   Cause = "~w needs ~w at ~w, and nothing that can be reached gives it."-[Needer, type(Type), Home]
    ),
    (   Home == [],
        bridge(W, Values, Type, Source, Anchor)
    ->  Rank = 4,
        Fix = "Add an adapter: {from: ~w, to: ~w, anchor: ~w}."-[type(Source), type(Type), Anchor]
    ;   (   candidate(World, Type, giver(_, Kind, _, _, _)),
            Kind = read(_),
            For = goal(_)
        ->  Rank = 6
        ;   Rank = 5
        ),
        Fix = "Give it as an input, or add a tool or an adapter that gives it."-[]
    ).

lack(World, Needer, Type, Lacking, value(Given, Had, Lives), miss(Cause, Fix, Place)) :-
    World = world(W, Values, _),
    (   member(Field, Lacking),
        item(Given, Record),
        \+ property(W, Record, Field, _, _, _)
    ->  Cause = "~w needs `~w`, which is no field of ~w."-[Needer, Field, type(Record)],
        Fix = "Declare it in that type, and map it in a tool."-[],
        Place = [types, Record]
    ;   candidate(World, Type, giver(Name, Kind, _, Provides, Needs)),
        ( Kind = read(Lives) ; Kind = adapter(_), Lives == [] ),
        \+ ord_subset(Lacking, Provides),
        forall(member(Need, Needs), met(W, Values, Need))
    ->  Cause = "~w needs ~w of ~w, but ~w provides ~w."-[Needer, names(Lacking), type(Type), Name, only(Provides)],
        (   Kind = read(_)
        ->  Fix = "Map ~w in that tool's fields, or add a tool that enriches the record."-[names(Lacking)],
            Place = [tools, Name]
        ;   member(Field, Lacking),
            identifier_field(W, Type, Field)
        ->  Fix = "An adapter makes only a draft: add a tool that looks the record up, or a goal that ensures it."-[],
            Place = [adapters, Name]
        ;   Fix = "Add ~w to that adapter's transform."-[names(Lacking)],
            Place = [adapters, Name]
        )
    ;   Lives \== [],
        Cause = "~w needs ~w of ~w, but the one at hand has ~w."-[Needer, names(Lacking), type(Type), only(Had)],
        Fix = "List that in the input's `fields`, or add a tool that enriches the record."-[],
        Place = [job]
    ).

unusable(relationship(Name), _, _, _, "of another subject"-[], Fix) :-
    Fix = "If that is meant, add a goal with `follow: GOAL.~w`."-[Name].
unusable(set(Input), _, _, _, "only the job may give its `~w`"-[Input], Fix) :-
    Fix = "Add a goal that reads it, with `set: {~w: ...}`."-[Input].
unusable(read(_), page(_), _, [_|_], "a page at a time, which cannot stand for one record or for all"-[], Fix) :-
    Fix = "Ask for the page, or run the job for `each` record."-[].
unusable(read(Connection), Output, Home, [], "takes nothing, so its answer is not about the job's subject"-[], Fix) :-
    Output \= page(_),
    memberchk(Home, [[], Connection]),
    Fix = "If that is meant, name it in a goal's `tool`."-[].
unusable(write(Effect, Connection), Output, Home, [_|_], "by a write, which the job must name"-[], Fix) :-
    memberchk(Effect, [ensure, create]),
    memberchk(Home, [[], Connection]),
    Fix = "Add a goal such as {~w: ~w, at: ~w}."-[Effect, type(Output), Connection].

%   A record that can be had shares an anchor with Type: a field of the same name that is no id. Drafts come last.

bridge(W, Values, Type, Source, Anchor) :-
    type(W, Type, _, _, Keys, _),
    findall(Draft-(Given-Field),
            ( member(value(Whole, Fields, Home), Values),
              Whole \= page(_),
              item(Whole, Given),
              member(Field, Fields),
              property(W, Type, Field, _, _, Traits),
              \+ memberchk(identifier, Traits),
              once(( Keys == [] ; memberchk(Field, Keys) )),
              (   Home == []
              ->  Draft = true
              ;   Draft = false
              )
            ),
            Found),
    keysort(Found, [_-(Source-Anchor)|_]).

needing(goal(Name), "the goal `~w`"-[Name]).
needing(tool(Tool, _), Tool).
needing(adapter(Name), "the adapter ~w"-[Name]).

place(goal(Name), [job, goals, Name]).
place(tool(Tool, _), [tools, Tool]).
place(adapter(Name), [adapters, Name]).
