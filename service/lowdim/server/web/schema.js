// What the API takes, from its OpenAPI document. The page has no list of its own of any option's choices.

const { paths } = await (await fetch("openapi.json")).json();

function describe({ name, description, schema }) {
  const forms = (schema.anyOf ?? [schema]).flatMap((form) => [form, form.items ?? {}]);
  const has = (...types) => forms.some((form) => types.includes(form.type));
  return {
    name,
    description: description.replaceAll("`", ""),
    choices: [...new Set(forms.flatMap((form) => form.enum ?? (typeof form.const === "string" ? [form.const] : [])))],
    usual: schema["x-default"]?.toString(),
    step: schema["x-step"], // The step that it is a parameter of.
    isList: has("array"),
    isNumber: has("number", "integer"),
    isFlag: schema.type === "boolean",
  };
}

/** A route's options, by name. */
export function optionsOf(path, method = "post") {
  const { parameters } = paths[`/${path}`][method];
  return new Map(parameters.filter((each) => each.in === "query").map((each) => [each.name, describe(each)]));
}

/** The names of the files that a route takes. */
export const partsOf = (path) =>
  Object.keys(paths[`/${path}`].post.requestBody.content["multipart/form-data"].schema.properties);

/** Those of some options that a route takes, and that differ from its defaults. */
export function takenBy(path, options) {
  const known = optionsOf(path);
  const isSet = ([name, value]) => known.has(name) && !["", known.get(name).usual].includes(String(value ?? ""));
  return Object.fromEntries(Object.entries(options).filter(isSet));
}

const { schema: kinds } = paths["/v1/models/{model}/plots/{kind}"].get.parameters.find(({ name }) => name === "kind");

/** By kind of plot, the names of the options that it takes. */
export const PLOTS = new Map(Object.entries(kinds["x-options"]));

/** The names of those options that a message speaks of. */
export function namedIn(detail, options) {
  const pattern = (name) =>
    name.includes("_") ? `\\b${name}\\b` : `\\b${name}=|\\b(Option|with|[Ss]et|in) ${name}\\b`;
  return [...options.keys()].filter((name) => new RegExp(pattern(name)).test(detail));
}
