:- use_module('../../prolog/facts').
:- use_module('../../prolog/policy').

:- begin_tests(policy, [setup(workspace), cleanup(drop_facts(0, _))]).

workspace :-
    Free = figures(1, 0, 0),
    add_facts([ type(0, 'core.email@1', [], [], [], [personal]),
                type(0, 'core.text@1', [], [], [], [personal, free_text]),
                type(0, 'core.amount@1', [], [], [], []),
                type(0, 'crm.person@1', [], [], [], [record]),
                property(0, 'crm.person@1', work, 'core.email@1', [pii], [personal]),
                property(0, 'crm.person@1', balance, 'core.amount@1', [core], []),
                property(0, 'crm.person@1', boss, 'crm.person@1', [core], []),
                type(0, 'crm.team@1', [], [], [], [record]),
                property(0, 'crm.team@1', members, list('crm.person@1'), [core], []),
                tool(0, 'a.find', a, read, [], [], Free, []),
                tool(0, 'a.ensure', a, ensure, [], [], Free, [lookup('a.find')]),
                tool(0, 'a.void', a, update, [], [], Free, [destructive]),
                tool(0, 'a.delete', a, delete, [], [], Free, [])
              ], _).

allowed(Test, Tools) :-
    findall(Tool, ( tool(0, Tool, _, _, _, _, _, _), \+ tool_refusal(0, [rule([r], [], Test)], Tool, a, _) ), Tools).

reaches(Listed, Datum) :-
    \+ personal_refusal(0, [rule([r], a, personal(Listed))], a, Datum, _).

test(none_allows_reads, Tools == ['a.find']) :-
    allowed(effects(none), Tools).
test(read_allows_reads, Tools == ['a.find']) :-
    allowed(effects(read), Tools).
test(write_allows_all_but_deletes, Tools == ['a.find', 'a.ensure', 'a.void']) :-
    allowed(effects(write), Tools).
test(delete_allows_all, Tools == ['a.find', 'a.ensure', 'a.void', 'a.delete']) :-
    allowed(effects(delete), Tools).
test(destructive_has_its_own_switch, Tools == ['a.find', 'a.ensure', 'a.delete']) :-
    allowed(destructive(false), Tools).
test(denying_a_lookup_denies_its_ensure, Tools == ['a.void', 'a.delete']) :-
    allowed(deny_tools(['*.find']), Tools).
test(an_ensure_needs_its_lookup_allowed, Tools == []) :-
    allowed(allow_tools(['a.ensure']), Tools).
test(a_pattern_matches_the_whole_name, Tools == ['a.delete']) :-
    allowed(allow_tools(['a*e*e*e', 'a.voi', find]), Tools).
test(only_a_star_is_special, Tools == []) :-
    allowed(allow_tools(['a.fin?', 'a.[f]ind', '{a}.find']), Tools).
test(other_connections_are_refused, Tools == []) :-
    allowed(allow_connections([b]), Tools).

test(every_level_applies, all(Rule == [[workspace], [job]])) :-
    Policy = [rule([workspace], [], effects(read)), rule([other], b, effects(read)), rule([job], a, effects(none))],
    tool_refusal(0, Policy, 'a.void', a, Rule).

test(a_field_is_listed_by_name_entity_type_or_star, [forall(member(Name, [work, email, 'core.email@1', *]))]) :-
    reaches([Name], field('crm.person@1', work)).
test(free_text_is_listed_by_the_input_that_takes_it) :-
    reaches([memo], into(memo, value('core.text@1'))).
test(an_email_is_not_let_through_under_another_name, fail) :-
    reaches([memo], into(memo, value('core.email@1'))).
test(an_unlisted_field_is_refused, fail) :-
    reaches([phone], field('crm.person@1', work)).
test(what_is_not_personal_needs_no_listing) :-
    reaches([], field('crm.person@1', balance)).
test(an_undeclared_field_is_personal, fail) :-
    reaches([], field('crm.person@1', nickname)).
test(lists_and_nested_records_are_opened, fail) :-
    reaches([], field('crm.team@1', members)).
test(a_type_that_holds_itself_is_opened_once, all(Name == [work])) :-
    personal_part(0, value('crm.team@1'), [Name|_]).

test(naming_lifts_clearance_but_not_a_personal_list, all(Rule == [[policy, connections, a, personal]])) :-
    naming(a,
           [ rule([policy, connections, a, clear], a, personal([])),
             rule([policy, connections, a, personal], a, personal([]))
           ],
           Policy),
    personal_refusal(0, Policy, a, value('core.email@1'), Rule).

test(confidence_at_the_bound_is_allowed, all(Confidence == [0.8])) :-
    member(Confidence, [0.8, 0.9, 1]),
    adapter_refusal([rule([r], [], min_confidence(0.9))], Confidence, _).

:- end_tests(policy).
