import shutil
import tarfile
import zipfile

import numpy as np
import pytest
import torch

import polylm_torch
from polylm_torch.checkpoint.source import read_checkpoint
from polylm_torch.checkpoint.tensorflow.bundle import Bundle, write_bundle
from polylm_torch.checkpoint.tensorflow.names import NameTable
from polylm_torch.checkpoint.tensorflow.write import write_original
from polylm_torch.sense_model import new_network
from tests.helpers import (
    DATA,
    LFS_POINTER,
    ROOT,
    TOY,
    as_windows_saves_it,
    assert_same_state,
    changed,
    edit,
    finish,
    random_checkpoint,
    start,
)

PREFIX = "polylm.ckpt-6000"
DATA_FILE = f"{PREFIX}.data-00000-of-00001"


def rewrite(folder, change, name=PREFIX):
    bundle = Bundle(folder / PREFIX)
    tensors = {variable: bundle.read(variable) for variable in bundle.shapes}
    change(tensors)
    write_bundle(folder / name, tensors)


@pytest.fixture
def converts(polylm, tmp_path):
    def check(*arguments):
        result = polylm("convert", arguments[0], tmp_path / "out", *arguments[1:])
        assert result.status == 0, result.err
        assert_same_state(tmp_path / "out", TOY)
        return result

    return check


@pytest.fixture
def refuses(polylm, tmp_path):
    def check(source, *causes, flags=()):
        before = set(tmp_path.iterdir())
        assert polylm("convert", source, tmp_path / "out", *flags).refused(*causes)
        assert set(tmp_path.iterdir()) == before

    return check


def test_the_name_table_covers_the_checkpoint_and_the_model_both_ways():
    checkpoint = read_checkpoint(TOY)
    table = NameTable(checkpoint.model.config)
    assert {entry.tf_name for entry in table.entries} == set(Bundle(TOY / PREFIX).shapes)
    assert all(table.from_tf(table.from_torch(key).tf_name).key == key for key in checkpoint.model.network.state_dict())
    with pytest.raises(polylm_torch.InputError, match="pooler.weight"):
        table.from_torch("pooler.weight")


def test_the_folder_is_self_contained_and_the_report_names_its_sources(converts, toy, tmp_path):
    out = converts(toy).out
    assert all(str(fact) in out for fact in (toy / PREFIX, toy / "vocab.txt", toy / "n_senses.txt", "6000", "39,649"))
    shutil.rmtree(toy)
    files = {path.name: path.stat().st_mode for path in (tmp_path / "out").iterdir()}
    assert files.keys() == {"config.json", "vocab.json", "model.safetensors", "optimizer.safetensors"}
    assert len(set(files.values())) == 1
    assert isinstance(polylm_torch.load(tmp_path / "out").model, torch.nn.Module)


def test_the_script_converts_and_loads_without_tensorflow(tmp_path):
    program = (
        "import runpy, sys; sys.modules['tensorflow'] = sys.modules['h5py'] = None\n"
        f"runpy.run_path({str(ROOT / 'convert_tf_ckpt.py')!r}, run_name='__main__')"
    )
    status, _, err = finish(start("-c", program, TOY, tmp_path / "out"))
    assert status == 0, err
    assert_same_state(tmp_path / "out", TOY)


@pytest.mark.parametrize("name", ["..", PREFIX, f"{PREFIX}.index", DATA_FILE, f"{PREFIX}.meta", "checkpoint"])
def test_any_way_of_pointing_at_the_model(converts, toy, name):
    (toy / f"{PREFIX}.meta").touch()
    converts(toy / name)


def test_a_zip_made_on_a_mac(converts, toy, tmp_path):
    (toy.parent / "__MACOSX/toy").mkdir(parents=True)
    (toy.parent / f"__MACOSX/toy/._{PREFIX}.index").touch()
    assert " model.zip/toy/vocab.txt" in converts(shutil.make_archive(tmp_path / "model", "zip", toy.parent)).out


def test_an_empty_destination_is_filled(converts, tmp_path):
    (tmp_path / "out").mkdir()
    converts(TOY)


def test_files_beside_the_checkpoint_win_over_the_folder_it_was_copied_from(converts, toy, tmp_path):
    old = shutil.copytree(toy, tmp_path / "old")
    (old / "vocab.txt").write_text("1 1\nwrong 9\n")
    (old / DATA_FILE).write_text("wrong")
    edit(toy / "checkpoint", f'"{PREFIX}', f'"{old}/{PREFIX}')
    edit(toy / "flags", "models/toy", str(old))
    converts(toy)


def test_with_no_checkpoint_file_the_highest_step_by_number_is_used(converts, toy):
    rewrite(toy, lambda tensors: tensors.update(global_step=np.array(900, np.int32)), "polylm.ckpt-900")
    assert read_checkpoint(toy, version=900).training.global_step == 900
    (toy / "checkpoint").unlink()
    assert "highest" in converts(toy).err


def test_windows_text_files_and_unknown_flags(converts, toy):
    edit(toy / "flags", "--keep=1", "--keep=1\n--brand_new=a b\n--nosomething")
    for name in "flags", "checkpoint", "vocab.txt", "n_senses.txt":
        (toy / name).write_bytes(as_windows_saves_it((toy / name).read_text()))
    converts(toy)


def test_a_vocabulary_beside_the_folder_under_its_own_name(converts, toy):
    edit(toy / "flags", "models/toy/vocab.txt", r"C:\data\my words.txt")
    (toy / "vocab.txt").rename(toy.parent / "my words.txt")
    converts(toy)


def test_files_kept_elsewhere_are_asked_for(converts, refuses, toy, tmp_path):
    vocabulary, senses = (shutil.move(toy / name, tmp_path) for name in ("vocab.txt", "n_senses.txt"))
    refuses(toy, "--vocab_path")
    refuses(toy, "--n_senses_file", flags=["--vocab_path", vocabulary])
    converts(toy, "--vocab_path", vocabulary, "--n_senses_file", senses)


def test_with_no_flags_only_the_heads_are_asked_for(polylm, refuses, toy, tmp_path):
    (toy / "flags").unlink()
    refuses(toy, "--n_attention_heads")
    assert polylm("convert", toy, tmp_path / "out", "--n_attention_heads", 4).status == 0
    assert_same_state(tmp_path / "out", TOY)


def test_flags_from_a_later_failed_launch_are_not_trusted(converts, refuses, toy):
    edit(toy / "flags", "--embedding_size=32", "--embedding_size=128")
    refuses(toy, "embedding_size=128, not 32", "--n_attention_heads")
    converts(toy, "--n_attention_heads", 4)


def test_no_adam_slots(polylm, toy, tmp_path):
    rewrite(toy, lambda tensors: [tensors.pop(name) for name in list(tensors) if "Adam" in name or "_power" in name])
    assert "start fresh" in polylm("convert", toy, tmp_path / "out").out
    assert read_checkpoint(tmp_path / "out").training.adam is None


def flip_a_bit(folder):
    content = bytearray((folder / DATA_FILE).read_bytes())
    content[len(content) // 2] ^= 1
    (folder / DATA_FILE).write_bytes(content)


DAMAGE = {
    "missing data": (lambda toy: (toy / DATA_FILE).unlink(), [DATA_FILE, "missing"]),
    "truncated data": (lambda toy: (toy / DATA_FILE).write_bytes(b"\0" * 2), [DATA_FILE, "truncated"]),
    "altered data": (flip_a_bit, [DATA_FILE, "CRC"]),
    "truncated index": (lambda toy: (toy / f"{PREFIX}.index").write_bytes(b"\0" * 99), [".index", "truncated"]),
    "stale checkpoint file": (lambda toy: edit(toy / "checkpoint", "6000", "8000"), ["ckpt-8000", PREFIX]),
    "wrong threshold": (
        lambda toy: edit(toy / "flags", "for_vocab=5", "for_vocab=50000"),
        ["gives 5 tokens", "304", "try --min_occurrences_for_vocab="],
    ),
    "more senses": (lambda toy: edit(toy / "n_senses.txt", "the 2", "the 3"), ["322 senses", "321", "--n_senses_file"]),
    "moved senses": (lambda toy: edit(toy / "n_senses.txt", "the 2", "judge 2"), ["moved", "'the'"]),
    "NaN": (
        lambda toy: rewrite(toy, lambda tensors: tensors["polylm/biases"].put(3, np.nan)),
        ["non-finite", "biases"],
    ),
    "unknown variable": (
        lambda toy: rewrite(toy, lambda tensors: tensors.update(pooler=np.ones(1, "f4"))),
        ["'pooler'"],
    ),
    "missing slot": (
        lambda toy: rewrite(toy, lambda tensors: tensors.pop("polylm/biases/Adam")),
        ["polylm/biases/Adam"],
    ),
    "bad flag": (lambda toy: edit(toy / "flags", "heads=4", "heads=four"), ["flags, line", "four"]),
}


@pytest.mark.parametrize("damage, causes", DAMAGE.values(), ids=DAMAGE)
def test_damage_is_named_and_nothing_is_written(refuses, toy, damage, causes):
    damage(toy)
    refuses(toy, *causes)


def test_a_step_that_is_not_there(refuses):
    refuses(TOY, "600", PREFIX, flags=["--checkpoint_version", 600])


def test_a_destination_in_use_is_left_alone(refuses, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/mine").write_text("keep")
    refuses(TOY, "not empty")
    assert (tmp_path / "out/mine").read_text() == "keep"


@pytest.mark.parametrize("entry", ["../outside", "toy/../../outside", "/outside", "..\\outside"])
def test_a_zip_entry_that_leaves_the_folder(refuses, tmp_path, entry):
    with zipfile.ZipFile(tmp_path / "model.zip", "w") as archive:
        archive.writestr(entry, "x")
    refuses(tmp_path / "model.zip", "outside the target folder")


@pytest.mark.parametrize("kind", ["tar", "gztar", "xztar"])
def test_a_tar_archive(converts, toy, tmp_path, kind):
    converts(shutil.make_archive(tmp_path / "model", kind, toy.parent))


def test_a_tar_archive_cannot_reach_outside_its_folder(refuses, tmp_path):
    with tarfile.open(tmp_path / "model.tar", "w") as archive:
        archive.addfile(tarfile.TarInfo("../outside"))
    refuses(tmp_path / "model.tar", "outside the target folder")


def test_with_no_global_step_the_name_gives_it(converts, toy):
    rewrite(toy, lambda tensors: tensors.pop("global_step"))
    assert "taking step 6000" in converts(toy).err


@pytest.mark.parametrize("name", [DATA_FILE, f"{PREFIX}.index", "vocab.txt"])
def test_a_git_lfs_pointer_is_called_that(refuses, toy, name):
    (toy / name).write_text(LFS_POINTER)
    refuses(toy, name, "Git LFS")


def test_a_compressed_index_is_called_that(refuses, toy):
    shutil.copy(DATA / "compressed.index", toy / f"{PREFIX}.index")
    refuses(toy, "compressed index", "not supported")


@pytest.mark.parametrize("token", ["\ufeffthe", "a\0b", "the", "\ufeff"])
@pytest.mark.parametrize("is_kept", [False, True])
def test_any_token_that_the_original_can_list(polylm, toy, tmp_path, token, is_kept):
    header, *lines = (toy / "vocab.txt").read_text().splitlines()
    if is_kept:  # it takes the id of the first word that has one sense
        line = next(line for line in lines if line.split()[0] not in (toy / "n_senses.txt").read_text().split())
        lines.remove(line)
        lines.insert(0, f"{token} {line.split()[1]}")
    else:
        lines.append(f"{token} 1")
    (toy / "vocab.txt").write_text("\n".join([f"{len(lines)} 0", *lines]), encoding="utf-8")
    assert polylm("convert", toy, tmp_path / "out").status == 0
    assert polylm("export", tmp_path / "out", "--format=tf", tmp_path / "back").status == 0
    own = polylm_torch.load(TOY).vocabulary
    for vocabulary in (polylm_torch.load(tmp_path / name).vocabulary for name in ("out", "back")):
        assert (vocabulary.id("the"), vocabulary.n_senses) == (own.id("the"), own.n_senses)
    assert polylm_torch.load(tmp_path / "out").vocabulary.tokens.count(token) == is_kept + (token == "the")


def test_further_columns_of_the_senses_file_are_ignored(converts, toy):
    edit(toy / "n_senses.txt", "the 2", "the 2 determiner")
    converts(toy)


def test_a_byte_order_mark_that_the_original_trained_with(polylm, toy, tmp_path):
    checkpoint = random_checkpoint(n_senses=[1] * 6 + [3])
    vocabulary = checkpoint.model.vocabulary.with_senses({"\ufeffw0": 2})
    write_original(untrained_with(vocabulary, checkpoint), tmp_path / "marked")
    (tmp_path / "marked/n_senses.txt").write_text("\ufeffw0 2\nw6 3\n", encoding="utf-8")
    assert polylm_torch.load(tmp_path / "marked").vocabulary.n_senses == vocabulary.n_senses


def untrained_with(vocabulary, checkpoint):
    weights = new_network(checkpoint.model.config, vocabulary, torch.Generator()).state_dict()
    return changed(checkpoint, vocabulary=vocabulary, weights=weights)
