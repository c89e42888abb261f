"""One browser and one tab serve all tests, because loading and compiling Plotly costs more than most tests do."""

from contextlib import suppress

import pytest
from playwright.sync_api import Error, expect, sync_playwright

OFFLINE_FLAGS = ["--disable-background-networking", "--disable-component-update"]
SOFTWARE_RENDERING_FLAGS = ["--enable-unsafe-swiftshader", "--disable-gpu-compositing"]
SHARED_RENDERER_FLAGS = ["--process-per-site"]  # tabs share their compiled scripts
DEFAULT_VIEWPORT = {"width": 1440, "height": 900}
LOCAL_URL_PREFIXES = ("http://127.0.0.1:", "data:", "blob:")
# A library that catches the error of a blocked eval logs nothing to the console.
REPORT_VIOLATIONS = """addEventListener("securitypolicyviolation", (event) =>
    reportViolation(`${event.effectiveDirective} blocked ${event.blockedURI} in ${event.sourceFile}`))"""
# Changing the route aborts the view's timers and closes its dialogs. The saved choices view does not poll.
RESET_PAGE = """async () => {
    if (!document.querySelector("body[data-role=full] #toast")) return false;
    location.hash = `#/choices?${Math.random()}`;
    await new Promise((resolve) => addEventListener("hashchange", resolve, {once: true}));
    document.querySelector("#toast").replaceChildren();
    scrollTo(0, 0);
    return true;
}"""
expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser_context(chromium, tmp_path_factory):
    """Persistent, since only a profile on disk caches compiled scripts. Records errors and policy violations."""
    with sync_playwright() as playwright:
        context = playwright.chromium.launch_persistent_context(
            tmp_path_factory.mktemp("profile"),
            executable_path=chromium,
            args=OFFLINE_FLAGS + SOFTWARE_RENDERING_FLAGS + SHARED_RENDERER_FLAGS,
        )
        errors, violations = context.errors, context.violations = [], []
        context.on("console", lambda message: message.type == "error" and errors.append(message.text))
        context.on("weberror", lambda event: errors.append(event.error.stack))
        context.on("request", lambda request: request.url.startswith(LOCAL_URL_PREFIXES) or errors.append(request.url))
        context.expose_function("reportViolation", lambda description: violations.append(description))
        context.add_init_script(REPORT_VIOLATIONS)
        yield context
        context.close()


def reset_context(context):
    """Leaves one idle tab. If it shows the dashboard, the next `goto` to a route keeps the loaded scripts."""
    page, *other_tabs = context.pages
    for tab in other_tabs:
        tab.close()
    is_reset = False
    with suppress(Error):  # the page is navigating
        is_reset = page.evaluate(RESET_PAGE)
    if not is_reset:
        page.goto("about:blank")
    page.mouse.move(0, 0)
    page.unroute_all(behavior="ignoreErrors")
    context.unroute_all(behavior="ignoreErrors")
    context.clear_cookies()
    context.clear_permissions()


@pytest.fixture
def page(browser_context):
    """Fails its test if any tab logs an error, violates the content security policy or calls another host."""
    page = browser_context.pages[0]
    page.errors, page.violations = browser_context.errors, browser_context.violations
    page.errors.clear()
    page.violations.clear()
    page.set_viewport_size(DEFAULT_VIEWPORT)
    page.emulate_media(color_scheme="light", reduced_motion="reduce")  # players start paused
    yield page
    reset_context(browser_context)
    assert page.violations == []
    assert page.errors == []
