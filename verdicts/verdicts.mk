# See "How often the answer is right" in docs/findings.md.

SEED ?= 30000
COUNT ?= 200
CORPUS := build/verdicts/$(SEED)-$(COUNT)

.PHONY: verdicts

verdicts: build testdata
	@rm -rf $(CORPUS)
	@environment=$$(scripts/conda-env.sh torch216) && \
		$(MAKE) -s -j4 -C testdata OUT=$(TESTDATA) framework ENV_DIR="$$environment" && \
		python3 -m verdicts record --environment "$$environment" --seed $(SEED) --count $(COUNT) $(CORPUS)
	@python3 -m verdicts judge $(CORPUS)
