# The pages' tests in headless Chromium and Firefox (tests/browser/*.test.js), and the linters for JavaScript.
# CHROMIUM and FIREFOX name the browsers if they are not on PATH.

BROWSER_TESTS ?= $(wildcard tests/browser/*.test.js)
NODE_TOOLS := tests/browser/node_modules/.bin
NODE_PACKAGES = $(if $(shell command -v node),,nodejs) $(if $(shell command -v npm),,npm)
BROWSER_PACKAGES = $(if $(CHROMIUM)$(shell command -v chromium || command -v chromium-browser || command -v google-chrome),,chromium)
FIREFOX_PACKAGES = $(if $(FIREFOX)$(shell command -v firefox-esr || command -v firefox),,firefox-esr)
PRETTIER = $(NODE_TOOLS)/prettier --print-width 120 --log-level warn 'src/web/*.js' 'tests/browser/*.js' scripts/bench/pages.js
LINTERS += lint-js

.PHONY: browser-deps test-browser lint-js format-js
browser-deps: tests/browser/node_modules/.package-lock.json
	@scripts/install-packages $(BUILD_PACKAGES) $(BROWSER_PACKAGES)

test-browser: browser-deps
	@scripts/install-packages git $(FIREFOX_PACKAGES)
	@$(MAKE) $(QUIETLY) -j$(JOBS) all
	PROFDB_BUILD=$(abspath $(BUILD)) node --test --test-concurrency=$(JOBS) $(BROWSER_TESTS)

lint-js: tests/browser/node_modules/.package-lock.json
	$(NODE_TOOLS)/eslint --config tests/browser/eslint.config.js --max-warnings 0 --no-error-on-unmatched-pattern src scripts tests
	$(NODE_TOOLS)/tsc --project tests/browser/tsconfig.json
	$(PRETTIER) --check

format-js: tests/browser/node_modules/.package-lock.json
	$(PRETTIER) --write

tests/browser/node_modules/.package-lock.json: tests/browser/package-lock.json
	@scripts/install-packages $(NODE_PACKAGES)
	cd tests/browser && npm ci --no-audit --no-fund --ignore-scripts
