"""Products of tensors run on PyTorch's threads, within its limit."""

from common import run_python

PROGRAM = """
import os, tilemm, torch

def threads_at_work():
    def ticks():
        return {task: int(open(f"/proc/self/task/{task}/schedstat").read().split()[0]) for task in tasks}

    tasks = os.listdir("/proc/self/task")
    before = ticks()
    for _ in range(10):
        assert tilemm.matmul(a, a)[-1, -1] == expected[-1, -1]
    assert os.listdir("/proc/self/task") == tasks, "tilemm started threads of its own"
    spent = [after - before[task] for task, after in ticks().items()]
    return sum(each > sum(spent) / 20 for each in spent)

torch.set_num_threads(2)
a = torch.ones(1024, 1024)
expected = a @ a
print(threads_at_work())
tilemm.set_num_threads(1)
print(threads_at_work())
tilemm.set_num_threads(0)
torch.set_num_threads(1)
print(threads_at_work())

torch.set_num_threads(2)
if (child := os.fork()) == 0:
    os._exit(int((tilemm.matmul(a, a).numpy() != 1024).any()))
print(os.waitpid(child, 0)[1])
"""


def test_limits_and_fork():
    assert run_python("-", program=PROGRAM).split() == ["2", "1", "1", "0"]
