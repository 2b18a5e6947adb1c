:- module(effort, [deadline/3, spent/1, charge/2]).

/** <module> How long a search may go on

Effort is counted in inferences, never in time, so that the same question gets the same answer on any machine.
*/

%!  deadline(+Effort, +Space, -Deadline) is det.
%
%   Deadline comes after Effort inferences, or fewer in a large space: slow arithmetic on wide sets is no inference.

deadline(Effort, space(_, Moves, _), deadline(Last)) :-
    compound_name_arity(Moves, _, Width),
    statistics(inferences, Now),
    Last is Now + Effort * 3000 // (3000 + Width).

%!  spent(+Deadline) is semidet.

spent(deadline(Last)) :-
    statistics(inferences, Now),
    Now >= Last.

%!  charge(+Deadline, +Effort) is det.
%
%   Count work that is yet to be done.

charge(Deadline, Effort) :-
    arg(1, Deadline, Last0),
    Last is Last0 - Effort,
    nb_setarg(1, Deadline, Last).
