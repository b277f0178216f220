// The rules that fired, and the dialog that explains one.

function showRules() {
  const sorted = [...rules.values()].sort((a, b) => b.rewrites - a.rewrites);
  fill(
    "rule-list",
    sorted.map(({ name, rewrites }) =>
      make(
        "div",
        {},
        span("", ruleLink(name), approximateTag(name)),
        make("i", { style: `width: ${(100 * rewrites) / sorted[0].rewrites}%` }),
        link({ rule: name }, { className: "count", title: "Show these rewrites" }, number(rewrites)),
      ),
    ),
  );
  byId("rules").hidden = !sorted.length;
}

// Closes the dialog if there is no such rule.
function explain(name) {
  const [dialog, rule] = [byId("explanation"), rules.get(name)];
  if (!rule) return dialog.close();
  fill(
    "explanation",
    make(
      "h2",
      { id: "explained" },
      name,
      approximateTag(name) || span("tag", "exact"),
      rule.speculative && span("tag", "only with --tune"),
    ),
    make("p", {}, prose(rule.description.replaceAll("\n", " "))),
    rule.example &&
      make(
        "div",
        { className: "example change" },
        make("small", {}, "Before"),
        make("small", {}, "After"),
        code(rule.example.before, "before"),
        code(rule.example.after, "after"),
      ),
    make(
      "form",
      { method: "dialog" },
      link({ rule: name }, {}, `Show its ${count(rule.rewrites, "rewrite")}`),
      make("button", { autofocus: true }, "Close"),
    ),
  );
  dialog.showModal();
}
