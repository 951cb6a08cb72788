import copy

import kgen
import pytest
import torch
from kgen.torch_backend import compile_graph, counts
from torch import nn
from torch.nn import functional
from torch.testing import assert_close


@pytest.fixture(autouse=True)
def fresh_state():
    torch.manual_seed(0)
    torch.compiler.reset()
    counts.clear()


def assert_same_with_gradients(found, wanted, found_inputs, wanted_inputs):
    assert_close(found, wanted, atol=1e-4, rtol=1e-4)
    gradient = torch.randn_like(wanted)
    assert_close(
        torch.autograd.grad(found, found_inputs, gradient),
        torch.autograd.grad(wanted, wanted_inputs, gradient),
        atol=1e-3,
        rtol=1e-3,
    )


def test_tensors_go_by_their_strides():
    a, b = torch.randn(2, 300, 64).bfloat16()[:, ::2], torch.randn(200, 64).bfloat16().T
    assert_close(kgen.matmul(a, b), (a.float() @ b.float()).bfloat16())
    assert_close(kgen.transpose(a, (2, 0, 1)), a.permute(2, 0, 1))
    negated = torch.randn(4, 4, dtype=torch.complex64).conj().imag
    assert_close(kgen.matmul(negated, negated.abs()), negated @ negated.abs())
    with pytest.raises(TypeError, match="mix NumPy with PyTorch"):
        kgen.matmul(negated, negated.abs().numpy())
    with pytest.raises(ValueError, match="meta"):
        kgen.transpose(torch.empty(2, 2, device="meta"))


def test_direct_calls_have_gradients():
    inputs = [torch.randn(shape, requires_grad=True) for shape in [(2, 5, 6), (6, 4), (4,)]]
    a, b, bias = inputs
    found = kgen.transpose(kgen.matmul(a, b, bias, "gelu"), (2, 0, 1))
    assert_same_with_gradients(
        found, functional.gelu(a @ b + bias).permute(2, 0, 1), inputs, inputs
    )

    inputs = [torch.randn(shape, requires_grad=True) for shape in [(2, 4, 9), (6, 2, 3), (6,)]]
    window = {"stride": 2, "padding": 1, "groups": 2}
    found, wanted = kgen.conv(*inputs, **window), functional.conv1d(*inputs, **window)
    assert_same_with_gradients(found, wanted, inputs, inputs)


def small_model():
    return nn.Sequential(
        nn.Conv2d(3, 8, 3, padding=1),
        nn.ReLU(),
        nn.ConvTranspose2d(8, 4, 3, stride=2, padding=1, output_padding=1),
        nn.Flatten(2),
        nn.Linear(144, 10),
        nn.GELU("tanh"),
    )


def test_inference_fuses_activations_at_any_batch():
    model = small_model().eval()
    compiled = torch.compile(model, backend=compile_graph, dynamic=True)
    with torch.no_grad():
        for batch in (2, 5):
            input = torch.randn(batch, 3, 6, 6)
            assert_close(compiled(input), model(input), atol=1e-4, rtol=1e-4)
    assert counts == {"kgen": 3, "fused": 2}


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_training_gives_eager_gradients(layout):
    model = small_model().to(memory_format=layout)
    twin, input = copy.deepcopy(model), torch.randn(2, 3, 6, 6).to(memory_format=layout)
    found = torch.compile(model, backend=compile_graph)(input)
    assert_same_with_gradients(found, twin(input), [*model.parameters()], [*twin.parameters()])
    assert counts["kgen"] == 7
    assert counts["pytorch"] == 0


def test_inductor_takes_the_rest():
    def chain(x, weight):
        for _ in range(4):
            x = torch.tanh(x @ weight + 1) * 2 - x
        return x

    compiled = torch.compile(chain, backend=compile_graph)
    for rows in (5, 7):  # the second makes the size symbolic
        inputs = [
            torch.randn(rows, 6, requires_grad=True),
            torch.randn(6, 6).div(4).requires_grad_(),
        ]
        assert_same_with_gradients(compiled(*inputs), chain(*inputs), inputs, inputs)
    assert counts["kgen"] == 2 * 12


def test_other_types_stay_with_pytorch():
    a = torch.randn(3, 3, dtype=torch.float64)
    assert_close(torch.compile(lambda x: x @ x, backend=compile_graph)(a), a @ a)
    assert counts == {"pytorch": 1}


def test_a_fused_result_can_be_changed_in_place():
    model = nn.Sequential(nn.Linear(6, 4), nn.ReLU(inplace=True))
    input = torch.randn(2, 3, 6)
    found = torch.compile(model, backend=compile_graph)(input)
    assert_close(found.add_(1), model(input) + 1)
    assert counts["fused"] == 1


def test_autocast_picks_the_type():
    model, input = nn.Linear(6, 4), torch.randn(3, 6)
    with torch.autocast("cpu", torch.bfloat16):
        found = torch.compile(model, backend=compile_graph, mode="reduce-overhead")(input)
        assert_close(found, model(input))
    found.sum().backward()
    assert model.weight.grad.dtype == torch.float32
    assert counts["kgen"] == 2


def test_types_are_not_promoted_where_gradients_are_needed():
    a = torch.randn(4, 4, dtype=torch.bfloat16, requires_grad=True)
    with pytest.raises(TypeError, match="bias must be"):
        kgen.matmul(a, a, torch.randn(4))


def test_weights_mapped_from_a_file_may_lie_at_any_address():
    weight, x = torch.randn(40, 24), torch.randn(9, 24)
    file = bytearray(1) + weight.numpy().tobytes()
    mapped = torch.frombuffer(file, dtype=torch.float32, offset=1).view(40, 24)
    assert_close(kgen.matmul(x, mapped.T), x @ weight.T)
    assert_close(kgen.transpose(mapped), weight.T)
