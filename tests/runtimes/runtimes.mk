# The real runtimes, each in an environment of its own. docs/targets/README.md describes the tests.

RUNTIMES := tvm openvino opencv opencv-4 opencv-4.6 onnxruntime-1.15 rknn rknn-2.3.2
runtime_envs := $(RUNTIMES:%=.envs/%/ready)

.PHONY: test-runtimes bench-runtimes

.envs/tvm/ready:
	$(venv) && $(pip) apache-tvm==0.27.0.post1 onnx scipy onnxruntime && touch $@

.envs/openvino/ready:
	$(venv) && $(pip) openvino==2026.5.1 onnxruntime && touch $@

.envs/opencv/ready:
	$(venv) && $(pip) opencv-python-headless==5.1.0.95 && touch $@

.envs/opencv-4/ready:
	$(venv) && $(pip) opencv-python-headless==4.14.0.94 && touch $@

.envs/opencv-4.6/ready:
	$(venv) && $(pip) opencv-python-headless==4.6.0.66 "numpy<2" && touch $@

.envs/onnxruntime-1.15/ready:
	$(venv) && $(pip) onnxruntime==1.15.1 "numpy<2" && touch $@

# Its own list of requirements would bring CUDA for torch, and a GUI for OpenCV.
rknn_env = $(conda) python=3.10 "pytorch=2.1.2=cpu*" \
	&& $(pip) "numpy<2" "protobuf==4.25.4" "onnx==1.18.0" "onnxruntime<1.24" psutil ruamel.yaml \
		scipy tqdm "opencv-python-headless<4.12" fast-histogram "setuptools<81" \
	&& $(pip) --no-deps rknn-toolkit2==$(1) && touch $@

.envs/rknn/ready:
	$(call rknn_env,2.5.0)

.envs/rknn-2.3.2/ready:
	$(call rknn_env,2.3.2)

test-runtimes: $(CORE) .envs/test/ready $(runtime_envs)
	.envs/test/bin/python $(PYTEST) tests/runtimes --real-runtimes

bench-runtimes: $(CORE) .envs/test/ready $(runtime_envs)
	.envs/test/bin/python tests/runtimes/agreement.py $(RUNTIMES) onnxruntime
