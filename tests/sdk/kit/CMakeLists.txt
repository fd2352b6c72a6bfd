tenon_add_c_test(kit_numerics SOURCES numerics.c)
