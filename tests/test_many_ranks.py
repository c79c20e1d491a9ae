"""Under torchrun, a command gives the result of one process."""

import json

import pandas
import pytest

import polylm_torch
from tests.helpers import TOY_CORPUS, finish, start

RANK_PROGRAM = """
import json, os, sys
from polylm_torch.cli.main import main
from polylm_torch.inference import passes
from polylm_torch.model.polylm import PolyLM

passes.CPU_BATCH_TOKENS = 200
predict = PolyLM.predict
calls = []
PolyLM.predict = lambda *arguments: calls.append(1) or predict(*arguments)
for number, command in enumerate(json.loads(sys.argv[1])):
    os.environ["MASTER_PORT"] = sys.argv[2 + number]
    os.environ.pop("TORCHELASTIC_USE_AGENT_STORE", None)
    calls.clear()
    status = main(command)
    os.write(2, f"rank {os.environ['RANK']} command {number} {status} {len(calls) > 2}\\n".encode())  # in one piece
"""


def free_ports(n):
    from torch.distributed.elastic.utils.distributed import get_socket_with_port

    sockets = [get_socket_with_port() for _ in range(n)]
    ports = [socket.getsockname()[1] for socket in sockets]
    for socket in sockets:
        socket.close()
    return ports


def test_usage_induce_and_tag_on_two_gloo_ranks(polylm, encoder, tmp_path, monkeypatch):
    monkeypatch.setenv("POLYLM_VECTOR_CACHE_MB", "0")
    text = tmp_path / "text.txt"
    text.write_text("\n".join(TOY_CORPUS.read_text().splitlines()[:700]))

    def commands(name):
        common = "--words=bank", "--language=en", "--device=cpu"
        return [
            ["usage", f"{encoder}", f"{text}", "--csv", f"{tmp_path}/{name}.csv", *common],
            ["induce", f"{encoder}", "--text", f"{text}", "--senses=3", "--out", f"{tmp_path}/{name}", *common],
            ["tag", f"{tmp_path}/{name}", f"{text}", *common],
            ["tag", f"{tmp_path}/{name}", f"{text}", "--words=zebra", "--device=cpu"],
        ]

    alone = [polylm(*command) for command in commands("alone")]
    (tmp_path / "rank.py").write_text(RANK_PROGRAM)
    torchrun = "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"
    status, out, err = finish(start(*torchrun, tmp_path / "rank.py", json.dumps(commands("ranks")), *free_ports(4)))
    assert status == 0, err
    assert all(f"rank {rank} command {number} 0 True" in err for rank in (0, 1) for number in range(3)), err
    assert "rank 0 command 3 2" in err and err.count("has no senses") == 1
    assert out.endswith(alone[2].out) and out.count("wrote") == 2
    pandas.testing.assert_frame_equal(*(pandas.read_csv(tmp_path / f"{x}.csv") for x in ("alone", "ranks")), atol=2e-4)
    priors = [[x.prior for x in polylm_torch.load(tmp_path / name).senses("bank")] for name in ("alone", "ranks")]
    assert priors[0] == pytest.approx(priors[1])
