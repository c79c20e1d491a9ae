import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from polylm_torch.checkpoint.tensorflow.bundle import Bundle, write_bundle
from polylm_torch.errors import InputError

tf = pytest.importorskip("tensorflow")

tensor_sets = st.dictionaries(
    st.text("ab/_é0", min_size=1, max_size=40),
    arrays.arrays(st.sampled_from(["<f4", "<f8", "<i4", "<i8"]), arrays.array_shapes(min_dims=0, min_side=0)),
    min_size=1,
    max_size=30,
)


def save_with_tensorflow(prefix, tensors):
    tf.raw_ops.SaveV2(
        prefix=str(prefix),
        tensor_names=list(tensors),
        shape_and_slices=[""] * len(tensors),
        tensors=list(tensors.values()),
    )


def assert_same(read, tensors):
    for name, tensor in tensors.items():
        got = np.asarray(read(name))
        assert (got.dtype, got.shape, got.tobytes()) == (tensor.dtype, tensor.shape, tensor.tobytes())


@settings(max_examples=25)
@given(tensor_sets, st.integers(1, 3))
def test_we_read_what_tensorflow_writes_in_any_number_of_shards(tmp_path_factory, tensors, n_shards):
    folder, n_shards = tmp_path_factory.mktemp("bundle"), min(n_shards, len(tensors))
    parts = [str(folder / f"part{shard}") for shard in range(n_shards)]
    for shard, part in enumerate(parts):
        save_with_tensorflow(part, dict(list(tensors.items())[shard::n_shards]))
    tf.raw_ops.MergeV2Checkpoints(
        checkpoint_prefixes=parts, destination_prefix=str(folder / "all"), delete_old_dirs=False
    )
    bundle = Bundle(folder / "all")
    assert len(list(folder.glob("all.data-*"))) == n_shards
    assert bundle.shapes.keys() == tensors.keys()
    assert_same(bundle.read, tensors)


def test_an_index_of_several_blocks(tmp_path):
    tensors = {f"{number}/{'x' * 200}": np.array([number], np.int32) for number in range(3000)}
    save_with_tensorflow(tmp_path / "many", tensors)
    assert (tmp_path / "many.index").stat().st_size > 2 * 262144  # TensorFlow's block size
    assert_same(Bundle(tmp_path / "many").read, tensors)


@settings(max_examples=25)
@given(tensor_sets)
def test_tensorflow_reads_what_we_write(tmp_path_factory, tensors):
    prefix = tmp_path_factory.mktemp("bundle") / "ours"
    write_bundle(prefix, tensors)
    reader = tf.train.load_checkpoint(str(prefix))
    assert reader.get_variable_to_shape_map().keys() == tensors.keys()
    assert_same(reader.get_tensor, tensors)


def test_no_damaged_byte_changes_a_tensor_unnoticed(tmp_path):
    tensors = {"a": np.arange(6, dtype=np.float32).reshape(2, 3), "b": np.array(7, np.int32)}
    write_bundle(tmp_path / "x", tensors)
    for path in tmp_path.iterdir():
        content, refused = path.read_bytes(), 0
        for offset in range(len(content)):
            path.write_bytes(content[:offset] + bytes([content[offset] ^ 0x10]) + content[offset + 1 :])
            try:
                assert_same(Bundle(tmp_path / "x").read, tensors)
            except InputError:
                refused += 1
        path.write_bytes(content)
        assert refused > len(content) / 2  # the rest is padding


def test_strings_are_refused_by_name(tmp_path):
    save_with_tensorflow(tmp_path / "x", {"notes": np.array([b"hello"], object)})
    with pytest.raises(InputError, match="notes"):
        Bundle(tmp_path / "x").read("notes")
