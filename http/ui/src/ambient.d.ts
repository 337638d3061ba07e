declare module "*.css";

interface JSON {
  parse(text: string, reviver: (key: string, value: unknown, context?: { source?: string }) => unknown): any;
  rawJSON(text: string): object;
  isRawJSON?(value: unknown): boolean;
}
