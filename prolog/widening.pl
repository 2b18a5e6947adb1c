:- module(widening, [plans/6]).

/** <module> Planning on as little of the catalog as will do

Either what the job's inputs lead to or what leads to its goals is usually small, but there is no telling which. So
each is tried in turn, with more room each time, until a plan is found that nothing left out could improve on. If the
allowance runs out first, the answer is the best plan so far, or `too_large` if there is none.

An Ask is ask(Task, Objectives, Caps, Effort); task.pl has the shape of a Task.
*/

:- use_module(records).
:- use_module(assembly/assembly).
:- use_module(grounding/allowance).
:- use_module(grounding/goals).
:- use_module(grounding/graph).
:- use_module(grounding/problem).
:- use_module(grounding/task).
:- use_module(search/measures).
:- use_module(search/solving).
:- use_module(search/vectors).

%!  plans(+W, +Job, +Policy, +Objectives:list, +Options, -Outcome) is det.
%
%   Outcome is found(Plans, Proof) or a failure; planner.pl describes these and the options.

plans(W, Job, Policy, Objectives, Options, Outcome) :-
    option(effort(Effort), Options, 30_000_000),
    option(first_look(Size), Options, 700),
    allowance_option(Options, Allowance),
    policy_caps(Policy, Caps),
    catch(( prepare_job(W, Job, Policy, Options, Task),
            Glance is Size // 6,
            Ask = ask(Task, Objectives, Caps, Effort),
            with_allowance(Allowance, look([forward(Size), meeting(Glance)], Size, Ask, inf, too_large, Found))
          ),
          failure(Found),
          true),
    (   Found-Objectives = too_large-[_, _|_],
        \+ has_choices(Task)
    ->  Less is Allowance // 5,
        Little is Effort // 16,
        corners(W, Job, Policy, Objectives, [allowance(Less), effort(Little)|Options], Outcome)
    ;   Outcome = Found
    ).

%   A frontier needs the whole graph, but the best plan on one objective may not.

corners(W, Job, Policy, Objectives, Options, Outcome) :-
    findall(Objective-(Plan-Proof),
            ( member(Objective, Objectives), plans(W, Job, Policy, [Objective], Options, found([Plan], Proof)) ),
            Corners),
    (   Corners == []
    ->  Outcome = too_large
    ;   findall(Plan, member(_-(Plan-_), Corners), Candidates),
        unbeaten(Objectives, Candidates, Plans),
        leading(Objectives, Leading),
        (   memberchk(Leading-(Best-Proof), Corners)
        ->  least(Proof, Best, Leading, Least)
        ;   Least = 0
        ),
        Outcome = found(Plans, bound(Least))
    ).

least(optimal, Plan, Objective, Least) :-
    plan_figure(Plan, Objective, Least).
least(bound(Least), _, _, Least).

%   Known is the weight of the best plan so far, and Fallback is the outcome should the allowance run out.

look([Look|Looks0], Size, Ask, Known0, Fallback0, Outcome) :-
    catch(catch(attempt(Ask, Look, Known0, Found, Radius), too_big, Radius = 0),
          too_large,
          Found-Radius = too_large-inf),
    settled(Ask, Found, Radius, Known0, Known, Settled),
    (   nonvar(Settled)
    ->  (   Fallback0 \== too_large,
            memberchk(Settled, [too_large, gave_up, found(_, bound(_))])
        ->  fallback(Ask, Settled, inf, Fallback0, Outcome)
        ;   Outcome = Settled
        )
    ;   fallback(Ask, Found, Radius, Fallback0, Fallback),
        (   Looks0 == []
        ->  Larger is 4 * Size,
            (   Known == inf
            ->  Looks = [meeting(Size), forward(Larger)]
            ;   Looks = [meeting(Larger), forward(Larger)]
            ),
            look(Looks, Larger, Ask, Known, Fallback, Outcome)
        ;   look(Looks0, Size, Ask, Known, Fallback, Outcome)
        )
    ).

%   A better plan is one that the search missed, or has something that was left out.

fallback(ask(_, Objectives, _, _), Found, Radius, Fallback0, Fallback) :-
    (   nonvar(Found),
        Found = found([New], NewProof)
    ->  Objectives = [Objective],
        least(NewProof, New, Objective, Within),
        (   Radius == inf
        ->  Beyond = Within
        ;   in_units(Objective, Radius, Beyond)
        ),
        (   Fallback0 = found([Old], OldProof)
        ->  least(OldProof, Old, Objective, Before),
            unbeaten(Objectives, [New, Old], [Plan])
        ;   Before-Plan = 0-New
        ),
        Least is max(Before, min(Within, Beyond)),
        plan_figure(Plan, Objective, Figure),
        (   Least >= Figure
        ->  Fallback = found([Plan], optimal)
        ;   Fallback = found([Plan], bound(Least))
        )
    ;   Fallback = Fallback0
    ).

%   start(+Look, +Ask, +Known, -Graph, -Head): whatever Graph leaves out comes after steps that weigh Head or more.
%
%   A `meeting` goes forward as far as the hubs, the types that very many tools take, and then back from the goals.

start(forward(Size), ask(Task, _, _, _), _, Graph, 0) :-
    subject_graph(Task, forward(Size, refused), Graph).
start(meeting(Size), ask(Task, Objectives, _, Effort), Known, Graph, Head) :-
    starting_values(Task, Held),
    (   ( Objectives \= [_] ; has_choices(Task) )
    ->  Head = 0,
        subject_graph(Task, backward(Size, whole, Held), Graph)
    ;   Objectives = [Objective],
        objective_place(Objective, Place),
        (   Held \== [],
            arg(1, Task, Job),
            get_dict(each, Job, []),
            Hub is min(Size // 2, 60),
            catch(subject_graph(Task, forward(500, Hub), Graph), too_big, fail)
        ->  Little is Effort // 100,
            findall(Least, nearest_hub(Graph, Objective, Little, Least), [Head]),     % backtracking forgets the memos
            (   Known == inf
            ->  Farthest = inf
            ;   Farthest is Known - Head
            ),
            b_set_dict(mode, Graph, backward(Size, within(Place, Farthest), Held))
        ;   Head = 0,
            subject_graph(Task, backward(Size, within(Place, Known), Held), Graph)
        )
    ).

nearest_hub(Graph, Objective, Effort, Least) :-
    hub_offers(Graph, Offers),
    problem(Graph, [arg(hub, offers(Offers), [], [])], Problem),
    (   Problem = unmet(_)
    ->  Least = 0
    ;   once(solve(Problem, best(Objective), [], Effort, solved([Plan|_], Proof))),
        (   Proof = bound(Least)
        ->  true
        ;   within_caps([], Plan, Totals),
            memberchk(Objective-Least, Totals)
        )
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

attempt(Ask, Look, Known, Outcome, Radius) :-
    Ask = ask(Task, _, _, _),
    once(start(Look, Ask, Known, Graph, Head)),
    ground_job(Task, Graph, Answers, Listing),
    _{radius: Near, whole: Whole} :< Graph,
    (   Near == inf
    ->  Radius = inf
    ;   Radius is Head + Near
    ),
    problem(Graph, Answers, Problem),
    (   Problem = unmet(answer(Goal, _))
    ->  Found = no_plan(Goal)
    ;   arg(1, Task, Job),
        op_table(Graph, Table),
        solved(Ask, Problem, setting(Job, Graph, Table, Answers, Listing), Found)
    ),
    (   Whole == true
    ->  Outcome = Found
    ;   Found = found(Plans, _)
    ->  Outcome = found(Plans, bound(0))
    ;   Outcome = gave_up
    ).

%   Only the whole catalog is worth the whole effort.

solved(ask(_, Objectives, Caps, Effort), Problem, Setting, Outcome) :-
    (   Objectives = [Objective]
    ->  Aim = best(Objective)
    ;   Aim = frontier(Objectives)
    ),
    Setting = setting(_, Graph, _, _, _),
    Problem = problem(_, All),
    length(All, Count),
    get_dict(count, Graph, Width),
    pay(arranging(Count, Width)),
    (   get_dict(radius, Graph, inf)
    ->  Worth = Effort
    ;   Worth is Effort // 20
    ),
    searching(Worth, Allowed, solve(Problem, Aim, Caps, Allowed, solved(Choices, Proof))),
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
    leading(Objectives, Leading),
    in_units(Leading, Amount, Least).

leading(Objectives, Leading) :-
    once(( member(Leading, [cost, risk, latency]), memberchk(Leading, Objectives) )).

%   The search works on rounded weights and with tie-breaks, so it may bring a plan that another equals or beats.

unbeaten(Objectives, Candidates, Plans) :-
    map_list_to_pairs(ranking(Objectives), Candidates, Ranked),
    keysort(Ranked, Sorted),
    unbeaten_from(Sorted, [], Plans).

ranking(Objectives, Plan, Point-Ties) :-
    maplist(plan_figure(Plan), Objectives, Point),
    maplist(plan_figure(Plan), [cost, risk, latency], Ties).

plan_figure(plan{figures: Figures}, Objective, Figure) :-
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
