"""`densefit export`."""

from pathlib import Path

from densefit.cli.console import remark
from densefit.cli.extras import require_extra
from densefit.cli.outputs import check_outputs
from densefit.cli.saved import open_model_or_network
from densefit.network import Network


def run(path: Path, output: Path) -> None:
    require_extra("onnx", "onnx", "Export")
    saved = open_model_or_network(path)
    check_outputs([output], [path])
    if isinstance(saved, Network):
        saved.to_onnx(output)
    else:
        from densefit.export import write_onnx

        write_onnx(saved.model, output)
    remark(f"Wrote {output}.")
