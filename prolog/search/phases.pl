:- module(phases, [split_at_gate/2]).

/** <module> Before and after a job's first write

The first write waits for every step that does not depend on a write, so a read's place on the critical path turns on
where its inputs come from. Each op therefore gets two nodes. The early one has only early suppliers. The late one,
whose Op is late(Id, Op), must have a late supplier, which the gate is the first of.
*/

:- use_module(bitsets).
:- use_module(reachability).

%!  split_at_gate(+Problem0, -Problem) is det.

split_at_gate(problem(Goal0, Nodes0), Problem) :-
    (   memberchk(node(Gate, _, op(gate, _, _, _)), Nodes0)
    ->  last(Nodes0, node(Shift, _, _)),
        exclude(is_node(Gate), Nodes0, Early),
        convlist(late_node(Gate, Shift), Nodes0, Late),
        append(Early, Late, All),
        runnable_ops(All, 0, Alive, _),
        keep_ops(All, Alive, Nodes),
        maplist(either(Shift), Goal0, Goal1),
        narrowed(Goal1, Alive, Goal),
        Problem = problem(Goal, Nodes)
    ;   Problem = problem(Goal0, Nodes0)
    ).

is_node(Id, node(Id, _, _)).

late_node(Gate, Shift, node(Id, Needs0, Op), node(Late, Needs, late(Id, Op))) :-
    Late is Id + Shift,
    (   Id == Gate
    ->  Needs = Needs0
    ;   Needs0 \== [],
        union_of(Needs0, Suppliers),
        AnyLate is Suppliers << Shift,
        maplist(either(Shift), Needs0, Needs1),
        Needs = [AnyLate|Needs1]
    ).

either(Shift, Need, Either) :-
    Either is Need \/ Need << Shift.
