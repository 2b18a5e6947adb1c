:- module(planner, [load/2, proved_plans/6, best_plan/5, reachable/5]).

/** <module> The best plans for a job

A job is grounded into a graph of all that it could do (`grounding/`), the graph is searched (`search/`), and the ops
that were chosen become a plan (`assembly/`). facts.pl has the shapes of jobs and plans, and policy.pl that of Policy.

Options are among:

  - prefer(Objective): cost, which is the default, latency or risk
  - runnable: use only tools that can be run
  - dormant: let built-in connectors that have no connection take part
  - without(Names): leave out these tools and adapters
  - first_look(Ops): how much of the catalog to take in at first, in either direction; it changes only the speed
  - effort(Inferences): how long the search may go on; at 0 it gives the first valid plan

A Failure is no_plan(Goal), over_limit (plans exist, but none within policy's limits), gave_up,
ambiguous_tool(Goal, Targets) or ambiguous_source(Goal, Input, Goals).
*/

:- use_module(verifier).
:- use_module(assembly/assembly).
:- use_module(grounding/goals).
:- use_module(grounding/graph).
:- use_module(grounding/index).
:- use_module(grounding/problem).
:- use_module(search/measures).
:- use_module(search/solving).
:- use_module(search/vectors).

default_effort(12_000_000).
first_look(700).

%!  load(+W, -Reply) is det.

load(W, []) :-
    build_index(W).

%!  proved_plans(+W, +Job, +Policy, +Objectives:list, +Options, -Outcome) is det.
%
%   Outcome is a Failure, rejected(Verdict), or plans(Steps, Plans, Proof) for the plans that no other beats on all of
%   Objectives. Plans of one frontier share most steps, so each has the places of its steps in Steps. Proof is
%   `optimal`, or bound(Least) on the first of cost, risk and latency that is an objective.

proved_plans(W, Job, Policy, Objectives, Options, Outcome) :-
    plans(W, Job, Policy, Objectives, Options, Found),
    (   Found = found(Plans, Proof)
    ->  (   member(Plan, Plans),
            verify(W, Job, Policy, Plan, [], Verdict),
            \+ passed(Verdict)
        ->  Outcome = rejected(Verdict)
        ;   share_steps(Plans, Steps, Brief),
            Outcome = plans(Steps, Brief, Proof)
        )
    ;   Outcome = Found
    ).

share_steps(Plans, Steps, Brief) :-
    foldl(brief, Plans, Brief, Placed, []),
    keysort(Placed, Sorted),
    number_steps(Sorted, none, -1, Steps).

brief(plan(Steps, Goals, Listing, Figures), plan(Places, Goals, Listing, Figures), Placed, Rest) :-
    pairs_keys_values(Pairs, Steps, Places),
    append(Pairs, Rest, Placed).

number_steps([], _, _, []).
number_steps([Step-Place|Placed], Previous, Last, Steps) :-
    (   Step == Previous
    ->  Place-Steps = Last-Rest
    ;   Place is Last + 1,
        Steps = [Step|Rest]
    ),
    number_steps(Placed, Step, Place, Rest).

%!  best_plan(+W, +Job, +Policy, +Options, -Outcome) is det.
%
%   Outcome is a Failure or found(Plan, Proof). The plan is not verified.

best_plan(W, Job, Policy, Options, Outcome) :-
    (   memberchk(prefer(Objective), Options)
    ->  true
    ;   Objective = cost
    ),
    plans(W, Job, Policy, [Objective], Options, Found),
    (   Found = found([Plan], Proof)
    ->  Outcome = found(Plan, Proof)
    ;   Outcome = Found
    ).

plans(W, Job, Policy, Objectives, Options, Outcome) :-
    (   memberchk(effort(Effort), Options)
    ->  true
    ;   default_effort(Effort)
    ),
    policy_caps(Policy, Caps),
    (   memberchk(first_look(Size), Options)
    ->  true
    ;   first_look(Size)
    ),
    catch(( prepare_job(W, Job, Policy, Options, Task),
            Glance is Size // 6,
            look([forward(Size), backward(Glance), backward(Size)], ask(Task, Objectives, Caps, Effort), inf, Outcome)
          ),
          failure(Outcome),
          true).

%   Either what the job's inputs lead to or what leads to its goals is usually small, but there is no telling which.
%   So each is tried in turn, with more room each time. Known is the weight of the best plan so far.

look([Look|Looks0], Ask, Known0, Outcome) :-
    mode(Look, Ask, Known0, Mode),
    catch(attempt(Ask, Mode, Found, Radius), too_big, Radius = 0),
    settled(Ask, Found, Radius, Known0, Known, Settled),
    (   nonvar(Settled)
    ->  Outcome = Settled
    ;   Looks0 == []
    ->  Look = backward(Size),
        Larger is 4 * Size,
        look([forward(Larger), backward(Larger)], Ask, Known, Outcome)
    ;   look(Looks0, Ask, Known, Outcome)
    ).

mode(forward(Size), _, _, forward(Size)).
mode(backward(Size), ask(Task, Objectives, _, _), Known, backward(Size, Reach, Held)) :-
    starting_values(Task, Held),
    (   Objectives = [Objective],
        \+ has_choices(Task)
    ->  objective_place(Objective, Place),
        Reach = within(Place, Known)
    ;   Reach = whole
    ).

objective_place(cost, 1).
objective_place(latency, 2).
objective_place(risk, 3).

%   What was left out lies at Radius or beyond, so it is no part of a plan that weighs less.

settled(ask(_, Objectives, _, Effort), Found, Radius, Known0, Known, Settled) :-
    (   Radius == inf
    ->  Settled = Found
    ;   nonvar(Found),
        Found = found([Plan], Proof)
    ->  Objectives = [Objective],
        plan_figure(Plan, Objective, Figure),
        in_units(Objective, Radius, Beyond),
        (   Proof == optimal,
            Figure + 1.0e-9 < Beyond
        ->  Settled = Found
        ;   Effort == 0
        ->  Settled = found([Plan], bound(0))
        ;   Proof == optimal,
            Margin is Figure + 2.0e-9,
            cap(Objective, Margin, Known)
        ->  true
        ;   Known = inf
        )
    ;   Known = Known0
    ).

attempt(Ask, Mode, Outcome, Radius) :-
    Ask = ask(Task, _, _, _),
    ground_job(Task, Mode, Graph, Answers, Listing),
    get_dict(radius, Graph, Radius),
    problem(Graph, Answers, Problem),
    (   Problem = unmet(answer(Goal, _))
    ->  Outcome = no_plan(Goal)
    ;   arg(1, Task, Job),
        op_table(Graph, Table),
        solved(Ask, Problem, setting(Job, Graph, Table, Answers, Listing), Outcome)
    ).

%   Only the whole catalog is worth the whole effort.

solved(ask(_, Objectives, Caps, Effort), Problem, Setting, Outcome) :-
    (   Objectives = [Objective]
    ->  Aim = best(Objective)
    ;   Aim = frontier(Objectives)
    ),
    (   Setting = setting(_, Graph, _, _, _),
        get_dict(radius, Graph, inf)
    ->  Allowed = Effort
    ;   Allowed is Effort // 20
    ),
    solve(Problem, Aim, Caps, Allowed, solved(Choices, Proof)),
    findall(Plan, ( member(Nodes, Choices), once(assemble(Setting, Nodes, Plan)) ), Candidates),
    (   Choices \== []
    ->  unbeaten(Objectives, Candidates, Plans),
        stated(Proof, Objectives, Stated),
        Outcome = found(Plans, Stated)
    ;   Proof == exact
    ->  Outcome = over_limit
    ;   Outcome = gave_up
    ).

stated(exact, _, optimal).
stated(bound(Amount), Objectives, bound(Least)) :-
    once(( member(Leading, [cost, risk, latency]), memberchk(Leading, Objectives) )),
    in_units(Leading, Amount, Least).

%   The search works on rounded weights and with tie-breaks, so it may bring a plan that another equals or beats.

unbeaten(Objectives, Candidates, Plans) :-
    map_list_to_pairs(ranking(Objectives), Candidates, Ranked),
    keysort(Ranked, Sorted),
    unbeaten_from(Sorted, [], Plans).

ranking(Objectives, Plan, Point-Ties) :-
    maplist(plan_figure(Plan), Objectives, Point),
    maplist(plan_figure(Plan), [cost, risk, latency], Ties).

plan_figure(plan(_, _, _, Figures), Objective, Figure) :-
    objective_place(Objective, Place),
    arg(Place, Figures, Figure).

unbeaten_from([], _, []).
unbeaten_from([([_|Point]-_)-Plan|Ranked], Front0, Plans) :-
    (   outdone(Front0, Point)
    ->  Plans-Front = Rest-Front0
    ;   Plans = [Plan|Rest],
        keep(Front0, Point, Front)
    ),
    unbeaten_from(Ranked, Front, Rest).

%!  reachable(+W, +Job, +Policy, +Options, -Values:list) is det.
%
%   Values has value(Type, Fields, Home, Subject) for all that reads and adapters can give from the job's inputs.

reachable(W, Job, Policy, Options, Values) :-
    put_dict(goals, Job, [], Aimless),
    prepare_job(W, Aimless, Policy, Options, Task),
    subject_graph(Task, forward(inf), Graph),
    op_table(Graph, Table),
    findall(offer(Id, 0, [], []), arg(Id, Table, _), Offers),
    live(Graph, Offers, _, Alive),
    findall(value(Type, Fields, Connection, Subject),
            ( offered(Graph, Subject, offer(Id, _, [], v(Type, Fields, Home))),
              getbit(Alive, Id) =:= 1,
              \+ arg(Id, Table, _-op(given(_), _, _, _)),
              ( Home = at(Connection) -> true ; Connection = [] )
            ),
            Repeated),
    sort(Repeated, Values).
