tenon_add_c_test(ops_rules SOURCES rules.c LIBRARIES tenon-test-support)
tenon_add_c_test(ops_lowerings SOURCES lowerings.c random_movement.c random_node.c
                 random_operands.c
                 LIBRARIES tenon-test-support)
add_dependencies(test_ops_rules tenon-ref)
add_dependencies(test_ops_lowerings tenon-ref)
