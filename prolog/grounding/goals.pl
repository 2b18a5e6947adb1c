:- module(goals, [prepare_job/5, ground_job/4, subject_graph/3, starting_values/2, has_choices/1]).

/** <module> A job's goals, in order, as demands on a graph

A Task is task(Job, Rules, Targets, Inputs): Targets has Goal-Targets for each write goal (see targets.pl), and Inputs
has Name-Value for each job input.

An Answer is an arg whose name is answer(Goal, Connection). A write takes the answers before it as further args, which
is all that keeps goals in order.
*/

:- use_module('../facts').
:- use_module('../lookups').
:- use_module(graph).
:- use_module(index).
:- use_module(lanes).
:- use_module(named).
:- use_module(permits).
:- use_module(problem).
:- use_module(scope).
:- use_module(targets).
:- use_module(values).

%!  prepare_job(+W, +Job, +Policy, +Options, -Task) is det.

prepare_job(W, Job, Policy, Options, task(Job, Rules, Targets, Inputs)) :-
    _{goals: Goals, inputs: Declared} :< Job,
    job_rules(W, Policy, Options, Rules0),
    exclude(reads, Goals, Writes),
    foldl(aim, Writes, Targets, Rules0, Rules),
    maplist(input_value(W), Declared, Inputs).

reads(Goal) :-
    get_dict(verb, Goal, get).

aim(Goal, Name-Targets, Rules0, Rules) :-
    _{name: Name, at: At} :< Goal,
    write_targets(Rules0, Goal, Targets),
    (   At-Targets = []-[_-Connection]
    ->  name_connection(Connection, Rules0, Rules)
    ;   Rules = Rules0
    ).

input_value(W, job_input(Name, Type, At, Declared), Name-v(Type, Fields, Home)) :-
    given_fields(W, Type, Declared, Fields),
    (   At == []
    ->  Home = anywhere
    ;   Home = at(At)
    ).

%!  starting_values(+Task, -Values) is det.
%
%   Values are at hand wherever the job might need them. None is, in a job with several subjects.

starting_values(task(Job, _, _, Inputs), Values) :-
    _{goals: Goals, subject_inputs: Names} :< Job,
    (   forall(member(Goal, Goals), _{about: [], follow: []} :< Goal)
    ->  findall(Value, ( member(Name, Names), memberchk(Name-Value, Inputs) ), Values)
    ;   Values = []
    ).

%!  has_choices(+Task) is semidet.
%
%   What the job means depends on all that can be reached: which goal can supply another, or where `all` is.

has_choices(task(Job, _, _, _)) :-
    get_dict(goals, Job, Goals),
    member(Goal, Goals),
    (   takes_results(Goal)
    ;   get_dict(at, Goal, all)
    ), !.

takes_results(Goal) :-
    \+ _{verb: get, follow: [], set: []} :< Goal.

%!  subject_graph(+Task, +Mode, -Graph) is det.
%
%   Graph has the world of the job's subject, with the job's inputs in it.

subject_graph(task(Job, Rules, Targets, Inputs), Mode, Graph) :-
    Rules = rules(W, _, _, _),
    findall(Field, job_field(W, Job, Targets, Field), Repeated),
    sort(Repeated, Fields),
    _{inputs: Declared, subject_inputs: Names, each: Each} :< Job,
    new_graph(_{w: W, rules: Rules, mode: Mode, fields: Fields, declared: Declared, inputs: Inputs}, Graph),
    (   Names-Each == []-[]
    ->  open_world(Graph, job, false)
    ;   open_world(Graph, job, true)
    ),
    maplist(add_input(Graph, job), Names).

add_input(Graph, World, Name) :-
    _{w: W, inputs: Inputs} :< Graph,
    memberchk(Name-Value, Inputs),
    add_given(Graph, World, input(Name), Value, Id),
    gifts(W, [Value], [gift(Output, Value, Views, _)]),
    publish(Graph, World, Id, [gift(Output, Value, Views, [])]).

%   The job, or a tool that it names, might read Field of something.

job_field(W, Job, Targets, Field) :-
    _{goals: Goals, guards: Guards, key: Key} :< Job,
    (   member(_-Field, Guards)
    ;   member(Field, Key)
    ;   member(Goal, Goals),
        _{name: Name, type: Type, fields: Fields, set: Set, follow: Follow, tool: Named} :< Goal,
        (   member(Field, Fields)
        ;   required_fields(W, Type, Required),
            member(Field, Required)
        ;   member(_-ref(_, Field), Set)
        ;   Follow = _-Field
        ;   (   member(Name-Aimed, Targets),
                member(Tool-_, Aimed)
            ;   Follow = _-Relationship,
                relation(W, Relationship, Tool)
            ;   Named \== [],
                Tool = Named
            ),
            tool(W, Tool, _, _, Taken, _, _, _),
            member(input(_, _, Needed, _, _), Taken),
            member(Field, Needed)
        )
    ).

%!  ground_job(+Task, +Graph, -Answers, -Listing) is det.
%
%   Add the goals to a subject_graph/3. Listing is the op that gives the job its rows, or `[]`. Throws failure(Why) if a
%   goal cannot be met as it is worded.

ground_job(Task, Graph, Answers, Listing) :-
    Task = task(Job, _, _, _),
    _{goals: Goals, each: Each} :< Job,
    (   Each == []
    ->  Listing-Earlier-Rows = []-[]-[]
    ;   met(row, row(Task, Graph, Each, Listing, Earlier, Rows))
    ),
    ground_goals(Goals, Task, Graph, Earlier, first-Rows, Rest),
    append(Rows, Rest, Answers),
    get_dict(guards, Job, Guards),
    include(guarded_answer(Guards), Answers, Guarded),
    hold_gate(Graph, Guarded).

guarded_answer(Guards, arg(answer(Goal, _), _, _, _)) :-
    memberchk(Goal-_, Guards).

%   Guards are tested before the first write, even those of goals that come after it.

hold_gate(Graph, Answers) :-
    (   Answers \== [],
        get_dict(ops, Graph, Ops),
        member(_-Gate, Ops),
        arg(1, Gate, gate)
    ->  setarg(2, Gate, Answers)
    ;   true
    ).

:- meta_predicate met(+, 0).

met(Name, Goal) :-
    (   call(Goal)
    ->  true
    ;   throw(failure(no_plan(Name)))
    ).

row(task(Job, Rules, _, _), Graph, Each, Listing, [earlier(row, Type, Lane)], [Answer]) :-
    get_dict(w, Graph, W),
    Each = each(Kind, Type, Connection),
    (   Kind == created
    ->  Listing-Row = []-v(Type, [id], at(Connection))
    ;   listing_read(Rules, Each, Listing, Row)
    ),
    add_given(Graph, job, input(row), Row, Id),
    gifts(W, [Row], Gifts),
    publish(Graph, job, Id, Gifts),
    enter_lane(Graph, lane(raw(row, []), job, true), Id, Gifts),
    read_later(W, Job, row, Type, Fields),
    Need = need(Type, Fields, any, []),
    lane_offers(Graph, raw(row, []), Need, Offers),
    Lane = lane(own(row), job, true),
    result(Graph, row, Lane, arg(answer(row, []), offers(Offers), Need, []), Answer).

%   Waiting is Stage-Answers: the answers that the next write must wait for, and whether it is the job's `first`.

ground_goals([], _, _, _, _, []).
ground_goals([Goal|Goals], Task, Graph, Earlier0, Stage-Waiting0, Answers) :-
    _{name: Name, type: Type, supplies: Supplies} :< Goal,
    (   reads(Goal)
    ->  met(Name, read_goal(Task, Graph, Goal, Earlier0, Source, Found))
    ;   gate(Stage, Graph, Waiting0, After),
        met(Name, write_goal(Task, Graph, Goal, Earlier0, After, Source, Found))
    ),
    Source = source(World, Shared),
    Lane = lane(own(Name), World, Shared),
    (   Supplies == true,
        member(Later, Goals),
        takes_results(Later)
    ->  Found = [Only],
        met(Name, result(Graph, Name, Lane, Only, Answer)),
        Own = [Answer]
    ;   maplist(placed(World), Found, Own)
    ),
    (   Supplies == true
    ->  Earlier = [earlier(Name, Type, Lane)|Earlier0]
    ;   Earlier = Earlier0
    ),
    (   reads(Goal)
    ->  append(Waiting0, Own, Waiting1),
        Waiting = Stage-Waiting1
    ;   Waiting = later-Own
    ),
    append(Own, Rest, Answers),
    ground_goals(Goals, Task, Graph, Earlier, Waiting, Rest).

placed(World, arg(Name, Demand, Need, Uses), arg(Name, in(World, Demand), Need, Uses)).

result(Graph, Goal, Lane, Arg, arg(Name, offers(Chosen), Need, [])) :-
    Lane = lane(_, World, _),
    Arg = arg(Name, _, Need, _),
    offers(Graph, World, Arg, Candidates),
    Candidates \== [],
    (   Need == []
    ->  Chosen = Candidates
    ;   choose(Graph, Goal, Lane, Arg, Candidates, Chosen)
    ).

gate(later, _, After, After).
gate(first, Graph, Answers, [arg(after(gate), offers([offer(Id, 0, [], v([], [], draft))]), [], [])|Answers]) :-
    free_op(gate, [], [], Op),
    add_op(Graph, job, Op, Id).

%   The fields of a goal's result that the rest of the job reads.

read_later(W, Job, Name, Type, Fields) :-
    _{goals: Goals, guards: Guards, key: Key, inputs: Inputs} :< Job,
    findall(Field,
            ( (   member(Name-Field, Guards)
              ;   Name == row,
                  member(Field, Key),
                  \+ memberchk(job_input(Field, _, _, _), Inputs)
              ;   member(Goal, Goals),
                  _{name: Own, fields: Asked, set: Set, follow: Follow} :< Goal,
                  (   Own == Name,
                      member(Field, Asked)
                  ;   member(_-ref(Name, Field), Set)
                  ;   Follow = Name-Field,
                      \+ relation(W, Field, _),
                      property(W, Type, Field, _, _, _)
                  )
              ),
              Field \== []
            ),
            Repeated),
    sort(Repeated, Fields).

write_goal(task(Job, _, Aimed, _), Graph, Goal, Earlier, After, source(World, Shared), Answers) :-
    get_dict(w, Graph, W),
    _{name: Name, type: Type, at: At, about: About} :< Goal,
    about_world(Graph, About),
    memberchk(Name-Targets, Aimed),
    read_later(W, Job, Name, Type, Fields),
    Write = written(Graph, Goal, Earlier, After, need(Type, Fields, any, [])),
    (   At == all
    ->  convlist(Write, Targets, Possible),
        include(can_be_written(Graph), Possible, Written)
    ;   maplist(Write, Targets, Written)
    ),
    Written = [source(World, Shared)-_|_],
    forall(member(source(Subject, _)-_, Written), Subject == World),
    pairs_values(Written, Answers).

written(Graph, Goal, Earlier, After, Need, Target, source(World, Shared)-Answer) :-
    _{name: Name, verb: Verb, supplies: Supplies} :< Goal,
    write_op(Graph, Goal, Earlier, After, Target, World, Op),
    Target = _-Connection,
    (   Supplies == true,
        Verb \== delete,
        takes_subject(Op)
    ->  Shared = true
    ;   Shared = false
    ),
    (   arg(3, Op, [])
    ->  add_op(Graph, World, Op, Id),
        Answer = arg(answer(Name, Connection), offers([offer(Id, 0, [], v([], [], draft))]), [], [])
    ;   add_named(Graph, lane(raw(Name, Connection), World, Shared), Op),
        lane_offers(Graph, raw(Name, Connection), Need, Offers),
        Answer = arg(answer(Name, Connection), offers(Offers), Need, [])
    ).

can_be_written(Graph, _-arg(_, offers(Offers), _, _)) :-
    live(Graph, Offers, [_|_], _).

%   What a step makes from `set` values alone is not about the subject, so it must not answer other questions about it.

takes_subject(op(_, Args, _, _)) :-
    member(arg(Name, _, _, _), Args),
    atom(Name), !.

add_named(Graph, Lane, Op) :-
    get_dict(w, Graph, W),
    Lane = lane(_, World, Shared),
    Op = op(_, _, Values, _),
    add_op(Graph, World, Op, Id),
    gifts(W, Values, Gifts),
    enter_lane(Graph, Lane, Id, Gifts),
    (   Shared == true
    ->  publish(Graph, World, Id, Gifts)
    ;   true
    ).

about_world(Graph, Input) :-
    (   Input \== [],
        atom_concat($, Input, World),
        \+ has_world(Graph, World)
    ->  open_world(Graph, World, true),
        add_input(Graph, World, Input)
    ;   true
    ).

read_goal(task(Job, Rules, _, _), Graph, Goal, Earlier, source(World, Shared), Answers) :-
    get_dict(w, Graph, W),
    _{name: Name, type: Type, at: At, take: Take, about: About, follow: Follow, set: Set, tool: Tool} :< Goal,
    about_world(Graph, About),
    (   subject_world(Goal, Earlier, World)
    ->  true
    ;   World = job
    ),
    (   Follow == []
    ->  true
    ;   follow(Graph, Goal, Earlier)
    ),
    read_later(W, Job, Name, Type, Later),
    required_fields(W, Type, Required),
    ord_union(Required, Later, Fields),
    Need = need(Type, Fields, any, []),
    (   Set-Tool == []-[]
    ->  need_slot(W, Need, Slot),
        Demand = fitting(Slot),
        Shared = true
    ;   ignore(At = one(Only)),
        fixed_reads(Rules, Goal, Only, Targets),
        convlist(read_op(Graph, Goal, Earlier, World), Targets, Ops),
        maplist(add_named(Graph, lane(raw(Name, []), World, false)), Ops),
        lane_offers(Graph, raw(Name, []), Need, Offers),
        Demand = offers(Offers),
        Shared = false
    ),
    read_answers(At, Graph, World, arg(answer(Name, []), Demand, Need, []), Each),
    (   Take == first,
        ( At == all ; At = several(_) )
    ->  first_answer(Graph, World, Name, Need, Each, Answer),
        Answers = [Answer]
    ;   Answers = Each
    ).

read_answers([], Graph, World, Arg, [Arg]) :-
    look_for(Graph, World, Arg).
read_answers(one(Connection), Graph, World, Arg, Answers) :-
    read_answers(several([Connection]), Graph, World, Arg, Answers).
read_answers(several(Named), Graph, World, Arg, Answers) :-
    list_to_set(Named, Connections),
    maplist(answer_at(Graph, Arg), Connections, Answers),
    maplist(look_for(Graph, World), Answers).
read_answers(all, Graph, World, Arg, Answers) :-
    get_dict(w, Graph, W),
    look_for(Graph, World, Arg),
    offers(Graph, World, Arg, Offers),
    live(Graph, Offers, Live, _),
    findall(Connection,
            ( member(offer(_, _, _, v(_, _, at(Connection))), Live),
              \+ ( \+ connection(W, Connection, _), connection(W, _, _) )
            ),
            Repeated),
    sort(Repeated, Connections),
    Connections \== [],
    maplist(answer_at(Graph, Arg), Connections, Answers).

look_for(Graph, World, arg(_, Demand, Need, _)) :-
    (   Demand = fitting(_)
    ->  cover(Graph, World, Need)
    ;   true
    ).

answer_at(Graph, arg(answer(Goal, _), Anywhere, need(Type, Fields, _, _), _), Connection, Answer) :-
    Need = need(Type, Fields, at(Connection), []),
    (   Anywhere = offers(_)
    ->  lane_offers(Graph, raw(Goal, []), Need, Offers),
        Demand = offers(Offers)
    ;   Demand = Anywhere
    ),
    Answer = arg(answer(Goal, Connection), Demand, Need, []).

%   A `first` step gives the fields that all its sources have, so there is one op for each set that they can share.

first_answer(Graph, World, Goal, Need, Each, arg(answer(Goal, []), offers(Offers), Need, [])) :-
    maplist(offered_fields(Graph, World), Each, [Sets0|Others]),
    foldl(common_sets, Others, Sets0, Sets),
    maplist(first_offer(Graph, World, Goal, Need, Each), Sets, Offers).

offered_fields(Graph, World, Arg, Sets) :-
    offers(Graph, World, Arg, Offers),
    maplist(offer_fields, Offers, Repeated),
    sort(Repeated, Sets).

common_sets(Sets1, Sets2, Sets) :-
    findall(Set, ( member(Set1, Sets1), member(Set2, Sets2), ord_intersection(Set1, Set2, Set) ), Repeated),
    sort(Repeated, Sets).

first_offer(Graph, World, Goal, need(Type, _, _, _), Each, Fields, offer(Id, 0, [], Value)) :-
    maplist(first_arg(Graph, World, Fields), Each, Args),
    Value = v(Type, Fields, draft),
    free_op(first(Goal), Args, [Value], Op),
    add_op(Graph, World, Op, Id).

first_arg(Graph, World, Fields, Arg, arg(Connection, offers(Offers), Need, [])) :-
    Arg = arg(answer(_, Connection), _, Need, _),
    offers(Graph, World, Arg, All),
    include(offer_has(Fields), All, Offers).

%   A followed goal's world starts from the relationship of that name, or else from that field of the earlier goal.

follow(Graph, Goal, Earlier) :-
    _{w: W, rules: Rules} :< Graph,
    _{name: World, follow: Followed-Name} :< Goal,
    open_world(Graph, World, true),
    related_reads(Rules, Name, Targets),
    put_dict(set, Goal, [], Unset),
    convlist(read_op(Graph, Unset, Earlier, World), Targets, Related),
    (   Related \== []
    ->  Ops = Related
    ;   memberchk(earlier(Followed, Type, _), Earlier),
        once(property(W, Type, Name, FieldType, _, _)),
        given_fields(W, FieldType, default, Fields),
        Need = need(Type, [Name], any, []),
        lane_offers(Graph, own(Followed), Need, Offers),
        maplist(projection(project(Name, World), Need, FieldType-Fields), Offers, Ops)
    ),
    maplist(start_world(Graph, World), Ops).

projection(What, Need, Type-Fields, Offer, Op) :-
    Offer = offer(_, _, _, v(_, _, Home)),
    free_op(What, [arg(source, offers([Offer]), Need, [])], [v(Type, Fields, Home)], Op).

start_world(Graph, World, Op) :-
    get_dict(w, Graph, W),
    Op = op(_, _, Values, _),
    add_op(Graph, World, Op, Id),
    gifts(W, Values, Gifts),
    publish(Graph, World, Id, Gifts).
