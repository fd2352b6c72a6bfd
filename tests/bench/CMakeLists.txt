tenon_add_python_test(bench test_compare.py)
