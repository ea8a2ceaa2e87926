// Light or dark: the system's choice until the reader switches, then theirs, after a reload too.

const THEME_KEY = "meltano-lineage-theme";
const appearance = document.documentElement.dataset;

/** A browser may refuse storage, as in a sandboxed frame. The history entry then serves alone. */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

const rememberTheme = () => remember({ theme: appearance.theme });

function switchTheme() {
  const isDark = appearance.theme
    ? appearance.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  appearance.theme = isDark ? "light" : "dark";
  withStorage((storage) => storage.setItem(THEME_KEY, appearance.theme));
  rememberTheme();
}

const keptTheme = withStorage((storage) => storage.getItem(THEME_KEY)) ?? remembered("theme");
if (keptTheme) appearance.theme = keptTheme;
addEventListener("hashchange", rememberTheme);
