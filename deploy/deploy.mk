TORCH ?= torch torchvision
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu

DOWNLOAD = $(PYTHON) -m pip download --quiet --dest "$(WHEELS)" --python-version $(PYTHON_VERSION) --only-binary :all:

.PHONY: wheels docker-test

# The folder becomes a whole build context, so it also gets the image's own files.
wheels:
	$(if $(WHEELS),,$(error Name a folder for the wheels: make wheels WHEELS=dir))
	$(DOWNLOAD) --no-deps $(if $(TORCH_INDEX),--index-url "$(TORCH_INDEX)") $(foreach each,$(TORCH),"$(each)")
	$(DOWNLOAD) --requirement deploy/image/requirements.txt "$(WHEELS)"/torch*.whl
	cp deploy/image/* "$(WHEELS)"

docker-test:
	$(if $(WHEELS),cp deploy/image/* "$(WHEELS)/")
	deploy/checks/run.sh
