import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# oneDNN's kernels differ from TensorFlow's own on edge cases, and only some CPUs use them.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
