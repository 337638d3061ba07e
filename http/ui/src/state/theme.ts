import { Store } from "./store";

const key = "wardrik.theme";
const themes = ["auto", "light", "dark"];

export const theme = new Store(localStorage.getItem(key) ?? "auto");

const apply = () => (document.documentElement.dataset.theme = theme.value);
apply();

export function nextTheme() {
  theme.set(themes[(themes.indexOf(theme.value) + 1) % themes.length]!);
  localStorage.setItem(key, theme.value);
  apply();
}
