:- module(plan_view,
          [ plan_view/4, disorder/2,
            view_workspace/2, view_job/3, view_plan/2, view_goal/2, view_goal/3, view_step/2, view_node/3, view_call/2,
            answer/3, held/3, obtainable/3, setting/4, fixed_by/3, lineage/4, goal_subject/3, about/2, at_home/2
          ]).

/** <module> A plan, arranged for checking

A View is view(W, Job, Plan, Nodes, Fixed). Nodes is a dict from a step's id to node(Step, Finish, Used): Finish is
when it ends on the critical path, and Used is bound if something takes its output. Fixed has StepId-Goal for each step
that a goal names: a write, or the read that a `get` goal's `set` or `tool` fixes.

What a binding holds is held(Type, Fields, Home, Subjects):

  - Type is `[]` for a literal, or for a field with no named type.
  - Home is a connection, `[]` for a draft, or anywhere(input) where the caller's word is taken.
  - Subjects lists what the value may be taken to be about, or is `any` for one that meets every need. A record that
    nothing ties to the job's subject has none.
*/

:- use_module('../facts').
:- use_module('../lookups').

%!  plan_view(+W, +Job, +Plan, -View) is semidet.
%
%   Fails unless ids are distinct and each step waits only for steps before it; disorder/2 then says why.

plan_view(W, Job, Plan, view(W, Job, Plan, Nodes, Fixed)) :-
    Plan = plan(Steps, Goals, _, _),
    maplist(node, Steps, Pairs),
    catch(dict_pairs(Nodes, nodes, Pairs), error(duplicate_key(_), _), fail),
    maplist(place(Nodes), Pairs),
    maplist(place_answers(Nodes), Goals),
    findall(Id-Goal, names_step(view(W, Job, Plan, Nodes, []), Goal, Id), Fixed).

node(Step, Id-node(Step, _, _)) :-
    arg(1, Step, Id).

place(Nodes, _-node(step(_, _, _, _, _, _, Inputs, _, _, After, figures(_, Latency, _)), Finish, _)) :-
    ready(Inputs, Nodes, 0, Fed),
    foldl(ended(Nodes), After, Fed, Start),
    Finish is Start + Latency.

ready([], _, Time, Time).
ready([_-binding(Source, _, _, _)|Inputs], Nodes, Time0, Time) :-
    (   Source = step(Id, _)
    ->  get_dict(Id, Nodes, node(_, Finish, used)),
        nonvar(Finish),
        Time1 is max(Time0, Finish)
    ;   Time1 = Time0
    ),
    ready(Inputs, Nodes, Time1, Time).

ended(Nodes, Id, Time0, Time) :-
    get_dict(Id, Nodes, node(_, Finish, _)),
    nonvar(Finish),
    Time is max(Time0, Finish).

place_answers(Nodes, Name-Answers) :-
    findall(Name-Binding, member(answer(_, Binding), Answers), Bindings),
    ready(Bindings, Nodes, 0, _).

names_step(View, Goal, Id) :-
    view_goal(View, Goal),
    _{name: Name, verb: Verb, set: Set, tool: Named} :< Goal,
    (   Verb \== get
    ->  view_step(View, step(Id, _, _, _, _, Name, _, _, _, _, _))
    ;   Set-Named \== []-[],
        answer(View, Name, Binding),
        lineage(View, Binding, [first, enrichment], binding(step(Id, _), _, _, _)),
        view_node(View, Id, node(step(_, tool, Tool, _, _, _, Inputs, _, _, _, _), _, _)),
        memberchk(Named, [[], Tool]),
        forall(member(Input-_, Set), memberchk(Input-_, Inputs))
    ).

%!  disorder(+Plan, -Reason) is nondet.

disorder(plan(Steps, Goals, _, _), Reason) :-
    maplist(arg(1), Steps, Ids),
    (   append(Before, [Id|_], Ids),
        memberchk(Id, Before),
        Reason = "Two steps have the id `~w`."-[Id]
    ;   append(Earlier, [step(Id, _, _, _, _, _, Inputs, _, _, After, _)|_], Steps),
        (   member(_-binding(step(Other, _), _, _, _), Inputs)
        ;   member(Other, After)
        ),
        \+ memberchk(step(Other, _, _, _, _, _, _, _, _, _, _), Earlier),
        (   memberchk(Other, Ids)
        ->  Reason = "`~w` waits for `~w`, which does not come before it."-[Id, Other]
        ;   Reason = "`~w` waits for `~w`, which is no step of the plan."-[Id, Other]
        )
    ;   member(Name-Answers, Goals),
        member(answer(_, binding(step(Other, _), _, _, _)), Answers),
        \+ memberchk(Other, Ids),
        Reason = "The goal `~w` is met by `~w`, which is no step of the plan."-[Name, Other]
    ).

%!  view_workspace(+View, -W) is det.
%!  view_job(+View, +Key, ?Value) is semidet.
%!  view_plan(+View, -Plan) is det.
%!  view_goal(+View, -Goal) is nondet.
%!  view_goal(+View, +Name, -Goal) is semidet.
%!  view_step(+View, ?Step) is nondet.
%!  view_node(+View, ?Id, ?Node) is nondet.
%!  fixed_by(+View, ?StepId, -Goal) is nondet.

view_workspace(view(W, _, _, _, _), W).

view_job(view(_, Job, _, _, _), Key, Value) :-
    get_dict(Key, Job, Value).

view_plan(view(_, _, Plan, _, _), Plan).

view_goal(View, Goal) :-
    view_job(View, goals, Goals),
    member(Goal, Goals).

view_goal(View, Name, Goal) :-
    view_goal(View, Goal),
    get_dict(name, Goal, Name), !.

view_step(view(_, _, plan(Steps, _, _, _), _, _), Step) :-
    member(Step, Steps).

view_node(view(_, _, _, Nodes, _), Id, Node) :-
    get_dict(Id, Nodes, Node).

fixed_by(view(_, _, _, _, Fixed), Id, Goal) :-
    member(Id-Goal, Fixed).

%!  view_call(+View, ?Step) is nondet.
%
%   Step calls a tool. The listing is one such step.

view_call(view(_, _, plan(Steps, _, Listing, _), _, _), Step) :-
    Step = step(_, tool, _, _, _, _, _, _, _, _, _),
    member(Step, [Listing|Steps]).

%!  answer(+View, +Name, -Binding) is nondet.
%
%   Binding meets the goal Name. The listed record counts as a goal named `row`.

answer(view(_, Job, plan(_, Goals, _, _), _, _), Name, Binding) :-
    (   memberchk(Name-Answers, Goals)
    ->  member(answer(_, Binding), Answers)
    ;   Name == row,
        get_dict(each, Job, each(_, _, _)),
        Binding = binding(input(row), false, [], [])
    ).

%!  setting(+View, +StepId, +Input, -Value) is semidet.
%
%   A goal's `set` gives this input of this step.

setting(view(_, _, _, _, Fixed), Id, Input, Value) :-
    member(Id-Goal, Fixed),
    get_dict(set, Goal, Set),
    memberchk(Input-Value, Set), !.

%!  lineage(+View, +Binding, +Through:list, -Earlier) is multi.
%
%   Earlier is Binding, or what it was made from by steps whose kinds are in Through: first, enrichment or adapter.

lineage(_, Binding, _, Binding).
lineage(View, binding(step(Id, Output), _, _, _), Through, Earlier) :-
    view_node(View, Id, node(Step, _, _)),
    made_from(View, Step, Output, Kind, Source),
    memberchk(Kind, Through),
    lineage(View, Source, Through, Earlier).

made_from(view(W, _, _, _, _), step(_, StepKind, Tool, _, _, _, Inputs, _, _, _, _), Output, Kind, Source) :-
    (   StepKind == tool
    ->  Kind = enrichment,
        Output == 0,
        once(tool(W, Tool, _, read, _, _, _, Traits)),
        memberchk(enriches(Input), Traits),
        memberchk(Input-Source, Inputs)
    ;   Kind = StepKind,
        member(_-Source, Inputs)
    ).

%!  held(+View, +Binding, -Held) is semidet.
%
%   Fails if Binding names an output, an input, an item or a field that its source does not have.

held(View, binding(Source, One, Field, _), Held) :-
    source(Source, View, Whole),
    (   One == true
    ->  Whole = held(list(Item), Fields, Home, Subjects),
        Record = held(Item, Fields, Home, Subjects)
    ;   Record = Whole
    ),
    (   Field == []
    ->  Held = Record
    ;   projected(View, Source, Record, Field, Held)
    ).

source(step(Id, Output), View, held(Type, Fields, Home, Subjects)) :-
    View = view(W, _, _, Nodes, _),
    get_dict(Id, Nodes, node(Step, _, _)),
    arg(8, Step, Gives),
    output(Gives, Output, value(Type, Fields, Home0, Subject)),
    (   Home0 == [],
        made_from(View, Step, Output, enrichment, Base),
        held(View, Base, held(_, _, anywhere(input), _))
    ->  Home = anywhere(input)
    ;   Home = Home0
    ),
    (   Subject \== []
    ->  Subjects = [Subject]
    ;   (   \+ identifies(W, Type)
        ;   no_subject(View)
        ;   fixed_by(View, Id, _)
        )
    ->  Subjects = any
    ;   Subjects = []
    ).
source(input(Name), View, held(Type, Fields, Home, Subjects)) :-
    View = view(W, Job, plan(_, _, Listing, _), _, _),
    get_dict(inputs, Job, Inputs),
    (   memberchk(job_input(Name, Type, At, Given), Inputs)
    ->  given_fields(W, Type, Given, Fields),
        (   At == []
        ->  Home = anywhere(input)
        ;   Home = At
        ),
        atom_concat($, Name, Own),
        get_dict(subject_inputs, Job, Free),
        (   memberchk(Name, Free)
        ->  Subjects = [job, Own]
        ;   Subjects = [Own]
        )
    ;   Name == row,
        get_dict(each, Job, each(Kind, Listed, Home)),
        Subjects = [job],
        (   Kind == created
        ->  Type-Fields = Listed-[id]
        ;   Listing = step(_, _, _, _, _, _, _, [value(Container, Fields, _, _)|_], _, _, _),
            item(Container, Type)
        )
    ).
source(literal(_), _, held([], [], anywhere(input), any)).

output([Value0|Values], Index, Value) :-
    (   Index == 0
    ->  Value = Value0
    ;   Next is Index - 1,
        output(Values, Next, Value)
    ).

given_fields(W, Type, Given, Fields) :-
    (   Given \== default
    ->  Fields = Given
    ;   item(Type, Id),
        type(W, Id, _, Required, Keys, _)
    ->  ord_union(Required, Keys, Fields)
    ;   Fields = []
    ).

projected(View, Source, held(Record, Fields, Home, Subjects0), Field, held(Type, Inner, Home, Subjects)) :-
    view_workspace(View, W),
    memberchk(Field, Fields),
    once(property(W, Record, Field, Type, _, _)),
    given_fields(W, Type, default, Inner),
    findall(Name,
            ( view_goal(View, Goal),
              _{name: Name, follow: Earlier-Field} :< Goal,
              answer(View, Earlier, binding(Source, _, [], _))
            ),
            Followers),
    (   Subjects0 == any
    ->  Subjects = any
    ;   append(Subjects0, Followers, Subjects)
    ).

no_subject(View) :-
    view_job(View, subject_inputs, []),
    view_job(View, each, []).

%!  obtainable(+View, +Binding, -Fields) is det.
%
%   Fields are those that Binding has, and those that its tool would have given if asked.

obtainable(View, Binding, Fields) :-
    findall(Field,
            (   held(View, Binding, held(_, Asked, _, _)),
                member(Field, Asked)
            ;   provided(View, Binding, Field)
            ),
            Found),
    sort(Found, Fields).

provided(View, Binding, Field) :-
    view_workspace(View, W),
    lineage(View, Binding, [enrichment], binding(Source, _, [], _)),
    (   Source = step(Id, Output)
    ->  view_node(View, Id, node(step(_, tool, Tool, _, _, _, _, _, _, _, _), _, _))
    ;   Source = input(row),
        view_plan(View, plan(_, _, step(_, _, Tool, _, _, _, _, _, _, _, _), _)),
        Output = 0
    ),
    tool(W, Tool, _, _, _, Outputs, _, Traits),
    \+ memberchk(enriches(_), Traits),
    nth0(Output, Outputs, output(_, Provides)),
    member(Field, Provides).

%!  about(+Held, +Subject) is semidet.

about(held(_, _, _, Subjects), Subject) :-
    (   Subjects == any
    ->  true
    ;   memberchk(Subject, Subjects)
    ).

%!  at_home(+Held, +Connection) is semidet.

at_home(held(_, _, Home, _), Connection) :-
    (   Home == Connection
    ->  true
    ;   Home == anywhere(input)
    ).

%!  goal_subject(+View, +Name, -Subject) is det.
%
%   A write that names no subject has its step's; check_supply proves that an earlier goal, or the job, gave it that.

goal_subject(View, Name, Subject) :-
    (   view_goal(View, Name, Goal)
    ->  _{verb: Verb, about: Input, follow: Follow, from: From} :< Goal,
        (   Input \== []
        ->  atom_concat($, Input, Subject)
        ;   Follow \== []
        ->  Subject = Name
        ;   From \== []
        ->  goal_subject(View, From, Subject)
        ;   Verb \== get,
            answer(View, Name, Binding),
            held(View, Binding, held(_, _, _, [Declared|_]))
        ->  Subject = Declared
        ;   Subject = job
        )
    ;   Subject = job
    ).
