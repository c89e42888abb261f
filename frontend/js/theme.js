/** The light or dark theme: `prefers-color-scheme`, unless localStorage overrides it. */

const darkSchemeQuery = matchMedia("(prefers-color-scheme: dark)");
/** @type {Map<string, string>} */
const colorCache = new Map();

/** The value of the CSS variable `--name`, for Plotly, which cannot read CSS variables. @param {string} name */
export function getThemeColor(name) {
  if (!colorCache.has(name))
    colorCache.set(name, getComputedStyle(document.documentElement).getPropertyValue(`--${name}`));
  return /** @type {string} */ (colorCache.get(name));
}

/** @param {HTMLElement} toggleButton */
export function initTheme(toggleButton) {
  const applyTheme = () => {
    const theme = localStorage.getItem("theme") ?? (darkSchemeQuery.matches ? "dark" : "light");
    document.documentElement.dataset.theme = theme;
    toggleButton.textContent = theme === "dark" ? "Light" : "Dark";
    colorCache.clear();
    dispatchEvent(new Event("themechange"));
  };
  toggleButton.addEventListener("click", () => {
    localStorage.setItem("theme", document.documentElement.dataset.theme === "dark" ? "light" : "dark");
    applyTheme();
  });
  darkSchemeQuery.addEventListener("change", applyTheme);
  applyTheme();
}
