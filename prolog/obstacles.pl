:- module(obstacles, [obstacles/6, refused/5]).

/** <module> Why a job has no plan, and the smallest change that would give it one

Asks the planner again with one thing relaxed at a time. If waiving rules gives a plan, the job is forbidden; if letting
in tools that cannot run does, something is not connected; if nothing does, `misses` finds what the contracts lack.

An obstacle is obstacle(Kind, Cause, Fix, Place): two strings, and the path of the definition to open, or `[]`. A Kind
is a name, or impossible(Goal, Lack), where Lack is `wording` or as misses.pl has it.
*/

:- use_module(facts).
:- use_module(lookups).
:- use_module(policy).
:- use_module(records).
:- use_module(sentences).
:- use_module(planner, [best_plan/5]).
:- use_module(verifier, [with_sole_targets/3]).
:- use_module(goal_misses).
:- use_module(grounding/allowance).
:- use_module(checks/plan_view).
:- use_module(checks/check_limits).

%!  obstacles(+W, +Job, +Policy, +Options, +Failure, -Obstacles) is det.
%
%   Failure is the name of what best_plan/5 gave for the same arguments. Obstacles is a list, or question(Why) if the
%   job could be misread once policy were out of the way.

obstacles(W, Job, Policy, Options, Failure, Obstacles) :-
    allowance_option(Options, Units),
    catch(with_allowance(Units, diagnosis(Failure, case(W, Job, Policy, Options), Found)),
          too_large,
          unexplained(Found)),
    (   Found = question(_)
    ->  Obstacles = Found
    ;   maplist(worded, Found, Repeated),
        list_to_set(Repeated, Obstacles)
    ).

worded(obstacle(Kind, Cause0, Fix0, Place), obstacle(Kind, Cause, Fix, Place)) :-
    sentence(Cause0, Cause),
    sentence(Fix0, Fix).

unexplained([obstacle(gave_up, Cause, Fix, [])]) :-
    Cause = "no plan exists under this policy, and there are too many tools to find out what is missing."-[],
    Fix = "To learn that, try the job in a workspace with only the connectors that it should use."-[].

diagnosis(gave_up, _, [obstacle(gave_up, Cause, Fix, [])]) :-
    Cause = "the search reached its bound before it found a plan within the limits. One may still exist."-[],
    Fix = "Loosen a limit, or narrow the job with `at` or `tool`."-[].
diagnosis(too_large, _, [obstacle(gave_up, Cause, Fix, [])]) :-
    Cause = "too many tools could take part in this job to weigh them all. A plan may still exist."-[],
    Fix = "Narrow the job with `at` or `tool`, or keep fewer connectors in this workspace."-[].
diagnosis(_, Case, Obstacles) :-
    forbidden(Case, _, Obstacles).
diagnosis(_, Case, Obstacles) :-
    Case = case(W, Job, _, Options),
    (   only_own_contracts(W),
        \+ outcome(case(W, Job, [], []), [effort(0)], found(_, _)),
        impossible(Case, near, Misses),
        Misses \== []
    ->  Obstacles = Misses
    ;   get_dict(goals, Job, Goals),
        forall(member(Goal, Goals), \+ _{at: [], follow: []} :< Goal),
        \+ outcome(case(W, Job, [], []), [effort(0)], found(_, _)),
        impossible(Case, near, Misses),
        Misses = [obstacle(impossible(_, fields(_, _)), _, _, _)|_]
    ->  Obstacles = Misses                      % another vendor is no cure for a field that this one lacks
    ;   unconnected(Case, Unconnected)
    ->  Obstacles = Unconnected
    ;   outcome(case(W, Job, [], Options), [], Relaxed),
        \+ memberchk(Relaxed, [found(_, _), no_plan(_), over_limit, gave_up])
    ->  Obstacles = question(Relaxed)
    ;   impossible(Case, any, Obstacles)
    ).

%   Someone who is drafting contracts, with nothing connected, wants to hear of those before any built-in vendor.

only_own_contracts(W) :-
    \+ connection(W, _, _),
    once(( tool{w: W, connector: Connector}, instance(W, Connector, _) )).

outcome(case(W, Job, Policy, Options), More, Outcome) :-
    append(More, Options, All),
    best_plan(W, Job, Policy, All, Outcome0),
    answered(Outcome0),
    Outcome = Outcome0.

plan_waiving(case(W, Job, Policy0, Options), Rules, More, Plan) :-
    waiving(Rules, Policy0, Policy),
    outcome(case(W, Job, Policy, Options), More, found(Plan, _)).

%   Waived is a set of rules none of which can be kept, and is a single rule wherever one is enough.

forbidden(Case, Plan, Obstacles) :-
    Case = case(_, _, Policy, _),
    maplist(arg(1), Policy, All),
    plan_waiving(Case, All, [effort(0)], Free),
    refusals(Case, Free, Refusals0),
    pairs_keys(Refusals0, Broken0),
    list_to_set(Broken0, Broken),
    foldl(keep_if_possible(Case), Broken, Broken, Minimal),
    (   Minimal = [_, _|_],
        member(Rule, All),
        plan_waiving(Case, [Rule], [effort(0)], _)
    ->  Waived = [Rule]
    ;   Waived = Minimal
    ),
    nearest_plan(Case, Waived, Plan),
    refusals(Case, Plan, Refusals),
    findall(obstacle(forbidden, Cause, Fix, Rule),
            ( member(Rule, Waived),
              findall(Act, member(Rule-Act, Refusals), Acts),
              Acts \== [],
              \+ implied(Case, Refusals, Rule),
              refused(Case, Rule, Acts, Cause, Fix)
            ),
            Obstacles),
    Obstacles \== [].

keep_if_possible(Case, Rule, Waived0, Waived) :-
    selectchk(Rule, Waived0, Fewer),
    (   plan_waiving(Case, Fewer, [effort(0)], _)
    ->  Waived = Fewer
    ;   Waived = Waived0
    ).

%   Where a limit is waived, the plan that exceeds it least, so that the fix can name the figure.

nearest_plan(Case, Waived, Plan) :-
    Case = case(_, _, Policy, _),
    (   member(Rule, Waived),
        limit(Policy, Measure, _, Rule)
    ->  (   Measure == steps
        ->  plan_waiving(Case, Waived, [], Longer),
            shortest_plan(Case, Waived, Longer, Plan)
        ;   plan_waiving(Case, Waived, [prefer(Measure)], Plan)
        )
    ;   plan_waiving(Case, Waived, [], Plan)
    ).

shortest_plan(case(W, Job, Policy, Options), Waived, Plan0, Plan) :-
    Plan0 = plan{steps: Steps},
    findall(Step, ( member(Step, Steps), Step \= step{kind: first} ), [_|Fewer]),
    length(Fewer, Most),
    plan_waiving(case(W, Job, [rule([], [], at_most(steps, Most))|Policy], Options), Waived, [effort(0)], Shorter), !,
    shortest_plan(case(W, Job, Policy, Options), Waived, Shorter, Plan).
shortest_plan(_, _, Plan, Plan).

%   Fields that a tool can do without are no obstacle: the planner leaves out those that policy keeps back.

refusals(case(W, Job, Policy0, _), plan(Steps, Goals, Listing, Figures), Refusals) :-
    maplist(bare_step(W), Steps, Bare),
    plan_view(W, Job, plan(Bare, Goals, Listing, Figures), View),
    with_sole_targets(View, Policy0, Policy),
    findall(Rule-Act, refusal(View, Policy, Rule, Act), Repeated),
    list_to_set(Repeated, Refusals).

bare_step(W, Step, Bare) :-
    Step = step{tool: Tool, inputs: Inputs},
    maplist(bare_input(W, Tool), Inputs, Needed),
    set_inputs_of_step(Needed, Step, Bare).

bare_input(W, Tool, Name-binding(Source, One, Field, Passed), Name-binding(Source, One, Field, Fields)) :-
    (   tool{w: W, name: Tool, inputs: Inputs},
        memberchk(input{name: Name, fields: Needs}, Inputs)
    ->  Fields = Needs
    ;   Fields = Passed
    ).

%!  refused(+Case, +Rule, +Acts, -Cause, -Fix) is det.

refused(case(W, _, _, _), Rule, Acts, Cause, Fix) :-
    acts_reason(Acts, Reason),
    Cause = "~w does not let the nearest plan ~w."-[rule(Rule), Reason],
    last(Rule, Key),
    once(remedy(Key, W, Acts, Fix)).

acts_reason(Acts, Reason) :-
    (   Acts = [Act]
    ->  act_reason(Act, Reason)
    ;   setof(Tool, Connection^member(use(Tool, Connection), Acts), Tools)
    ->  Reason = "use ~w"-[series(Tools)]
    ;   setof(Field, member(send(Field, Connection), Acts), Fields)
    ->  Reason = "send the personal ~w to ~w"-[names(Fields), Connection]
    ;   setof(Adapter, Confidence^member(adapt(Adapter, Confidence), Acts), Adapters),
        Reason = "use the adapters ~w"-[series(Adapters)]
    ).

%   Allowing deletes allows destructive tools too, unless the workspace says otherwise.

implied(case(W, _, Policy, _), Refusals, Rule) :-
    memberchk(rule(Rule, _, destructive(unset)), Policy),
    findall(Act, member([policy, effects]-Act, Refusals), Acts),
    deletes(W, Acts).

deletes(W, Acts) :-
    member(use(Tool, _), Acts),
    tool{w: W, name: Tool, effect: delete}.

remedy(effects, W, Acts, "Set `effects: ~w` there."-[Level]) :-
    (   deletes(W, Acts)
    ->  Level = delete
    ;   Level = write
    ).
remedy(destructive, _, _, "Set `destructive: true` there."-[]).
remedy(deny_tools, W, Acts, "Take out what matches ~w."-[series(Tools)]) :-
    tools_called(W, Acts, Tools).
remedy(allow_tools, W, Acts, "List ~w there."-[series(Tools)]) :-
    tools_called(W, Acts, Tools).
remedy(allow_connections, _, Acts, "List ~w there."-[series(Connections)]) :-
    setof(Connection, Tool^member(use(Tool, Connection), Acts), Connections).
remedy(clear, _, Acts, "List ~w there, or name the connection in a goal, with `at: ~w`."-[names(Fields), Connection]) :-
    setof(Field, member(send(Field, Connection), Acts), Fields).
remedy(personal, _, Acts, "List ~w there."-[names(Fields)]) :-
    setof(Field, member(send(Field, _Connection), Acts), Fields).
remedy(min_confidence, _, Acts, "Lower it to ~w."-[Least]) :-
    findall(Confidence, member(adapt(_, Confidence), Acts), Confidences),
    min_list(Confidences, Least).
remedy(_, _, [reach(_, Amount, _)], "Raise it to ~w."-[Amount]).

tools_called(W, Acts, Tools) :-
    findall(Called,
            ( member(use(Tool, _), Acts),
              (   Called = Tool
              ;   tool{w: W, name: Tool, traits: Traits},
                  memberchk(lookup(Called), Traits)
              )
            ),
            Repeated),
    list_to_set(Repeated, Tools).

%   The workspace's own contracts are tried before built-in vendors are let in.

unconnected(case(W, Job, Policy, Options), Obstacles) :-
    (   selectchk(runnable, Options, Planned)
    ;   connector(W, _, Traits),
        memberchk(dormant, Traits)
    ->  subtract(Options, [runnable], Rest),
        Planned = [dormant|Rest]
    ),
    Case = case(W, Job, Policy, Planned),
    (   outcome(Case, [], found(Plan, _))
    ->  Forbidden = []
    ;   forbidden(Case, Plan, Forbidden)
    ),
    unusable_calls(W, Options, Plan, Calls),
    Calls \== [], !,
    findall(Obstacle, unusable(Case, Options, Calls, Obstacle), Unusable),
    append(Unusable, Forbidden, Obstacles).

unusable_calls(W, Options, plan{steps: Steps, listing: Listing}, Calls) :-
    findall(Connector-Tool,
            ( member(step{kind: tool, tool: Tool, connection: Connection}, [Listing|Steps]),
              once(tool{w: W, name: Tool, connector: Connector}),
              (   memberchk(runnable, Options)
              ->  \+ runnable(W, Tool, Connection)
              ;   \+ instance(W, Connector, _)
              )
            ),
            Found),
    sort(Found, Pairs),
    group_pairs_by_key(Pairs, Calls).

unusable(Case, Options, Calls, obstacle(not_connected, Cause, Fix, Place)) :-
    Case = case(W, _, _, _),
    member(Connector-Tools, Calls),
    (   member(Tool, Tools),
        tool{w: W, name: Tool, traits: Traits},
        \+ memberchk(request, Traits),
        \+ memberchk(function, Traits)
    *-> Cause = "the plan needs ~w, whose contract does not say how to call it."-[Tool],
        Fix = "Give it a `request` or a `function`."-[],
        Place = [tools, Tool]
    ;   Cause = "a plan exists with ~w, but the workspace has no connection to ~w."-[series(Tools), Connector],
        Add = "Add one to semio.yaml, as in `connections: {~w: {connector: ~w, ...}}`."-[Connector, Connector],
        (   Calls = [_],
            other_vendors(Case, Options, [Connector], Others),
            Others \== []
        ->  Fix = "~w It could also be done with ~w."-[Add, series(Others)]
        ;   Fix = Add
        ),
        Place = [connections]
    ).

other_vendors(Case, Options, Excluded, Others) :-
    Case = case(W, _, _, _),
    findall(Tool, ( member(Connector, Excluded), tool{w: W, name: Tool, connector: Connector} ), Tools),
    (   \+ length(Excluded, 4),
        outcome(Case, [without(Tools), effort(0)], found(Plan, _)),
        unusable_calls(W, Options, Plan, [Other-_])
    ->  Others = [Other|More],
        other_vendors(Case, Options, [Other|Excluded], More)
    ;   Others = []
    ).

impossible(case(W, Job, _, _), Reach, Obstacles) :-
    goal_misses(W, Job, Reach, Goal, Misses),
    findall(obstacle(impossible(Goal, Lack), Cause, Fix, Place),
            (   member(Miss, Misses),
                (   Miss = lacking(Lack, miss(Why, Fix, Place))
                ->  true
                ;   Miss-Lack = miss(Why, Fix, Place)-wording
                ),
                in_goal(Job, Goal, Why, Cause)
            ),
            Obstacles).

%   A tool or an adapter that the job never names is blamed on behalf of a goal.

in_goal(Job, Goal, Why, Cause) :-
    (   \+ get_dict(id, Job, []),
        Why = _-[Needer|_],
        Needer \== Goal,
        Needer \= _-[Goal]
    ->  Cause = "for the goal `~w`, ~w"-[Goal, Why]
    ;   Cause = Why
    ).
