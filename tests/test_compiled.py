import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from vicinal.compiled import Workers, kernel


def test_nested_maps_keep_their_order_and_do_not_deadlock():
    with Workers(2) as workers:
        found = workers.map(lambda row: workers.map(lambda column: 10 * row + column, range(4)), range(5))
    assert found == [[10 * row + column for column in range(4)] for row in range(5)]


def test_an_error_in_any_task_reaches_the_caller():
    with pytest.raises(ZeroDivisionError), Workers(3) as workers:
        workers.map(lambda k: 1 / (k - 7), range(20))


def test_blas_is_serial_until_the_last_pool_closes():
    def threads():
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        with Workers(1):
            with Workers(1):
                pass
            assert threads() == {1}
        assert threads() == {2}


def test_a_kernel_with_nowhere_to_cache_still_runs():
    namespace = {}
    exec("def double(x): return 2 * x", namespace)
    assert kernel(namespace["double"])(4) == 8
