import threading
import time

import pytest
import torch

from transformer_edu.translation._workers import as_one_of, share_out


@pytest.mark.parametrize("workers", [1, 2, 3])
def test_results_keep_their_order_and_every_worker_takes_part(workers):
    together = threading.Barrier(workers, timeout=60)

    def square(number):
        together.wait()
        return number**2

    assert list(share_out(square, range(6), workers)) == [0, 1, 4, 9, 16, 25]


def test_an_interrupt_leaves_nothing_running_and_gives_the_threads_back():
    threads, finished = torch.get_num_threads(), []

    def work(number):
        if number == 0:
            raise KeyboardInterrupt
        time.sleep(0.05)
        finished.append(torch.get_num_threads())

    torch.set_num_threads(4)
    try:
        with pytest.raises(KeyboardInterrupt), as_one_of(2):
            list(share_out(work, [0, 1], 2))
        assert (finished, torch.get_num_threads()) == ([2], 4)
    finally:
        torch.set_num_threads(threads)
