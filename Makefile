PYTHON ?= python3
VENV ?= .venv
export PATH := $(abspath $(VENV))/bin:$(PATH)

.PHONY: demo models test lint images lock

# The pipeline's tests use the nextflow on PATH, or else the oldest supported one, from Maven.
ENGINE := $(if $(shell command -v nextflow),,$(if $(shell command -v mvn),.cache/nextflow/lib))

test: lint $(ENGINE)
	pytest -n 2 --dist loadfile

# A small exome pair, with made-up genes in a made-up genome.
demo: $(VENV)/.report
	somacall simulate --assay exome --length 8000000 --contigs 8 --genes 400 --errors novaseq --depth 120 --normal-depth 60 \
		--mutations-per-mb 15 --spectrum tobacco --amplifications 1 --amplified-copies 12 --deletions 1 --outdir demo/sample
	somacall call --tumor demo/sample/tumor.bam --normal demo/sample/normal.bam --fasta demo/sample/reference.fa \
		--intervals demo/sample/exons.bed --germline-resource demo/sample/resource.vcf.gz \
		--annotation demo/sample/genes.gtf --hotspots demo/sample/hotspots.tsv \
		--sample demo --normal-sample demo_normal --outdir demo/calls
	somacall compare --truth demo/sample/truth.vcf.gz --query demo/calls/demo.vcf.gz --fasta demo/sample/reference.fa \
		--regions demo/sample/exons.bed --tumor demo/sample/tumor.bam --outdir demo/comparison
	somacall report --results demo/calls --results demo/comparison --outdir demo
	@echo "Open demo/calls/demo.case.html"

# Needs minimap2 and bwa, and the public data in SOMACALL_TEST_DATA.
models: $(VENV)/.train
	python -m somacall.training.recipe --data "$(SOMACALL_TEST_DATA)" --work .cache/examples \
		--outdir src/somacall/models/shipped

lint: $(VENV)/.dev
	ruff check .
	ruff format --check .
	mypy
	lint-imports

$(VENV)/bin/pip:
	$(PYTHON) -m venv $(VENV)

# One stamp per extra: .venv/.dev stands for `pip install -e '.[dev]'`.
$(VENV)/.%: pyproject.toml | $(VENV)/bin/pip
	$(VENV)/bin/pip install --quiet -e '.[$*]'
	touch $@

.cache/nextflow/lib: tests/pipeline/pom.xml
	rm -rf $@ $@.partial
	mvn --quiet --batch-mode --file $< dependency:copy-dependencies -DoutputDirectory=$(abspath $@).partial
	mv $@.partial $@

DOCKER ?= docker
REGISTRY ?= localhost
SETS ?= call train blindspots report
VERSION := $(shell sed -n 's/^__version__ = "\(.*\)"/\1/p' src/somacall/__init__.py)

images:
	for set in $(SETS); do \
	    $(DOCKER) build $(BUILD_OPTIONS) --file containers/Dockerfile --build-arg SET=$$set \
	        --tag $(REGISTRY)/somacall-$$set:$(VERSION) . || exit 1; \
	done

# Needs uv. Each extra is locked on top of the calling set, whose versions it keeps.
LOCK := uv pip compile pyproject.toml --quiet --upgrade --no-header --no-annotate --only-binary :all: \
    --python-version 3.11 --python-platform x86_64-manylinux_2_36

lock:
	$(LOCK) --output-file containers/call.txt
	for set in train blindspots report; do \
	    $(LOCK) --extra $$set --constraint containers/call.txt --output-file containers/$$set.txt || exit 1; \
	done
