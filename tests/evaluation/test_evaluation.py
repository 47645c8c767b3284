import json
import shutil

import numpy as np
import onnx
import pytest
from PIL import Image
from scipy.linalg import sqrtm
from scipy.spatial.transform import Rotation

from rafswap import ModelError, OptionError, evaluate
from rafswap.cli import main
from rafswap.evaluation.frechet import frechet_distance
from rafswap.evaluation.measures import expression_error, pose_error
from rafswap.evaluation.recogniser import OnnxRecogniser
from rafswap.evaluation.report import Estimate
from rafswap.geometry.mesh import mean_face


def save_recogniser(path, scales_itself=False, width=112):
    """One that takes a face's centred thumbnail for its identity."""
    scaling = "scaled = Sub(data, mean) x = Div(scaled, mean)" if scales_itself else "x = Identity(data)"
    text = f"""<ir_version: 8, opset_import: ["": 13]>
    net (float[1, 3, 112, {width}] data) => (float[1, N] out) <float mean = {{127.5}}> {{
        {scaling}
        small = AveragePool<kernel_shape = [8, 8], strides = [8, 8]>(x)
        out = Flatten(small)
    }}"""
    onnx.save(onnx.parser.parse_model(text), path)
    return path


@pytest.fixture
def table(examples, tmp_path):
    """One folder copies each source, and another each target. A spreadsheet saved the table."""
    for folder in ("sources", "targets"):
        (tmp_path / folder).mkdir()
    for first, second in ("ab", "ce", "ed"):
        shutil.copy(examples / f"{first}.jpg", tmp_path)
        shutil.copy(examples / f"{second}.jpg", tmp_path)
        Image.open(examples / f"{first}.jpg").resize((400, 400)).save(tmp_path / f"sources/{first}_{second}.png")
        shutil.copy(examples / f"{second}.jpg", tmp_path / f"targets/{first}_{second}.jpg")
    (tmp_path / "pairs.csv").write_text(
        "sep=;\r\nSource;Target\r\na.jpg;b.jpg\r\nc.jpg;e.jpg\r\ne.jpg;d.jpg\r\n", "utf-8-sig"
    )
    return tmp_path / "pairs.csv"


def test_the_command_scores_and_compares_any_two_folders(table, tmp_path, capsys, is_marked, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = ["--recogniser", str(save_recogniser(tmp_path / "net.onnx")), "--json", "r.json", "--sheet", "s.jpg"]
    assert main(["evaluate", str(table), "sources", "--against", "targets", "--no-frechet", *options]) == 0
    report = json.loads((tmp_path / "r.json").read_text())
    other = report["against"]
    assert report["id_source"] > 0.98 and report["retrieval"] == 100 and report["pose"] > 1 and report["expression"] > 1
    assert (other["id_target"], other["pose"], other["expression"]) == pytest.approx((1, 0, 0), abs=1e-3)
    assert report["differences"]["id_source"]["value"] == pytest.approx(report["id_source"] - other["id_source"])
    assert [row["name"] for row in report["rows"]] == ["a_b", "c_e", "e_d"] and is_marked(tmp_path / "s.jpg")
    assert "cannot be set beside" in capsys.readouterr().out


def test_without_a_recogniser_identity_is_left_out_and_failures_are_named(table, tmp_path):
    (tmp_path / "targets/a_b.jpg").unlink()
    Image.new("RGB", (99, 99)).save(tmp_path / "targets/c_e.jpg")
    report = evaluate(table, tmp_path / "targets", frechet=False)
    assert list(report.measures) == ["pose", "expression"] and "Identity is left out" in str(report)
    assert [(pair["name"], "No face" in pair["reason"]) for pair in report.failed] == [("a_b", False), ("c_e", True)]
    with pytest.raises(OptionError, match="holds no result"):
        evaluate(table, tmp_path / "nowhere")


def test_retrieval_goes_by_the_person_and_the_gallery_photo(table, tmp_path):
    rows = [
        "name,source,target,person,gallery",
        "a_b,a.jpg,b.jpg,Ann,c.jpg",
        "c_e,c.jpg,e.jpg,Ann,c.jpg",
        "e_d,e.jpg,d.jpg,Bo,a.jpg",
    ]
    table.write_text("\n".join(rows))
    report = evaluate(table, tmp_path / "sources", save_recogniser(tmp_path / "net.onnx"), frechet=False)
    assert [row.measures["retrieval"] for row in report.rows[:2]] == [0, 100] and "among 2 people" in str(report)


def test_the_table_is_not_replaced_by_the_report(table, tmp_path, capsys):
    assert main(["evaluate", str(table), str(tmp_path / "sources"), "--json", str(table)]) == 1
    assert "is kept" in capsys.readouterr().err


def test_each_kind_of_recogniser_gets_its_own_preprocessing(model, whole, target, tmp_path):
    face = whole(model, target)
    plain, scaling, narrow = (
        OnnxRecogniser(save_recogniser(tmp_path / "net.onnx", **kind))(face.pixels, face.mesh)
        for kind in ({}, {"scales_itself": True}, {"width": 96})
    )
    middle = plain.reshape(3, 14, 14)[..., 1:-1].ravel()
    assert np.allclose(plain, scaling, atol=1e-5) and np.allclose(narrow, middle / np.linalg.norm(middle), atol=1e-5)
    for wrong in (target, save_recogniser(tmp_path / "net.onnx", width=64), tmp_path / "gone.onnx"):
        with pytest.raises(ModelError, match="ArcFace"):
            OnnxRecogniser(wrong)


def test_a_turn_is_pose_and_an_open_mouth_is_expression():
    mesh = 100 * mean_face()
    turned, opened = mesh @ Rotation.from_euler("y", 12, degrees=True).as_matrix(), mesh.copy()
    opened[[13, 14], 1] += -2, 2
    assert (pose_error(mesh, turned), expression_error(mesh, turned)) == pytest.approx((12, 0), abs=0.01)
    assert (pose_error(mesh, opened), expression_error(mesh, opened)) == pytest.approx((0, 4), abs=0.02)


def test_the_frechet_distance_is_the_textbooks():
    first, second = np.random.default_rng(0).normal(size=(2, 50, 6)) @ np.random.default_rng(1).normal(size=(2, 6, 6))
    ours, theirs = np.cov(first.T), np.cov(second.T)
    wanted = np.square(first.mean(0) - second.mean(0)).sum() + np.trace(ours + theirs - 2 * sqrtm(ours @ theirs).real)
    assert frechet_distance(first, second) == pytest.approx(wanted)


def test_confidence_intervals():
    assert Estimate.of_mean([1, 2, 3]).interval == pytest.approx((-0.484, 4.484), abs=1e-3)
    assert Estimate.of_percentage([100] * 10).interval == pytest.approx((72.2, 100), abs=0.1)
