import { Languages, Moon, Sun, SunMoon } from "lucide-react";
import { language, t } from "../language/t.ts";
import { createStored } from "../stored.ts";
import { Button, IconButton } from "../ui/parts.tsx";

const THEMES = {
  system: { icon: SunMoon, label: "Theme: as the system", next: "light" },
  light: { icon: Sun, label: "Theme: light", next: "dark" },
  dark: { icon: Moon, label: "Theme: dark", next: "system" },
} as const;

export const theme = createStored<keyof typeof THEMES>("localStorage", "theme", "system");

export function Preferences() {
  const { icon, label, next } = THEMES[theme.useValue()];
  const other = language.useValue() === "en" ? "zh" : "en";
  return (
    <div className="preferences">
      <Button look="quiet" icon={Languages} lang={other} onClick={() => language.set(other)}>
        {other === "zh" ? "中文" : "English"}
      </Button>
      <IconButton icon={icon} label={t(label)} onClick={() => theme.set(next)} />
    </div>
  );
}
