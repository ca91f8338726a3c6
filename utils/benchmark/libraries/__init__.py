"""The peers, with a module for each library, which is imported only when it is chosen.

A module has a `VERSION`, and `create(work, threads)` yields its contenders by name. A
name is that of a peer, and after a colon that of its variant.
"""

NAMES = ["pytorch", "onnxruntime", "onednn", "openvino", "xnnpack"]
