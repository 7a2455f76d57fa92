from threadpoolctl import threadpool_limits

from densefit.engine import blas


def test_overlapping_users_restore_the_limit_only_when_the_last_leaves():
    pools = blas._thread_pools().select(user_api="blas")

    def threads():
        return {pool["num_threads"] for pool in pools.info()}

    with threadpool_limits(2, user_api="blas"):
        before, first, second = threads(), blas.one_blas_thread(), blas.one_blas_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert threads() <= {1}
        second.__exit__(None, None, None)
        assert threads() == before
