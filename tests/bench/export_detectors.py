"""Exports SSDlite, Mask R-CNN and YOLOv8n, with seeded weights and with NMS in the graph.

It needs torch, torchvision, onnx and ultralytics.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torchvision.io import decode_image
from torchvision.models import detection
from torchvision.transforms.functional import resize
from ultralytics import YOLO


def calibrate(model: Any, forward: Callable[[], object]) -> None:
    """Without a picture's statistics in the batch norms, every box would get the same score."""
    model.eval()
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
            layer.train()
    with torch.no_grad():
        forward()
    model.eval()


def export_torchvision(model: Any, picture: Any, outputs: list[str], path: Path) -> None:
    calibrate(model, lambda: model([picture, picture.flip(0, 2)]))
    axes = {"images": {2: "height", 3: "width"}}
    torch.onnx.export(
        model,
        (picture[None],),
        path,
        dynamo=False,
        input_names=["images"],
        output_names=outputs,
        dynamic_axes=axes | {name: {0: "detections"} for name in outputs},
    )


def export_yolo(picture: Any, folder: Path) -> None:
    yolo = YOLO("yolov8n.yaml")
    calibrate(yolo.model, lambda: yolo.model(picture[None]))
    # These let some hundreds of boxes pass the threshold, as in a busy scene.
    for classes in yolo.model.model[-1].cv3:
        classes[-1].weight.data *= 3
        classes[-1].bias.data.fill_(-5)
    yolo.model.pt_path = str(folder / "yolo.pt")
    yolo.export(format="onnx", nms=True, dynamic=True, simplify=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", type=Path, help="any JPEG or PNG photo")
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    folder = arguments.folder
    folder.mkdir(parents=True, exist_ok=True)
    picture = resize(decode_image(arguments.picture, "RGB"), [480, 640]) / 255
    torch.manual_seed(0)
    ssdlite = detection.ssdlite320_mobilenet_v3_large(weights_backbone=None)
    export_torchvision(ssdlite, picture, ["boxes", "scores", "labels"], folder / "ssdlite.onnx")
    mask_rcnn = detection.maskrcnn_resnet50_fpn(weights_backbone=None, box_score_thresh=0.01)
    outputs = ["boxes", "labels", "scores", "masks"]
    export_torchvision(mask_rcnn, picture, outputs, folder / "maskrcnn.onnx")
    export_yolo(picture, folder)


if __name__ == "__main__":
    main()
