"""Extends the generated OpenAPI schema with an introduction, the security scheme and request examples."""

from typing import Any

from fastapi import FastAPI

INTRODUCTION = """
1. `POST /api/runs` starts training, and answers with the run's `id`.
2. `GET /api/runs/{run_id}` tells when its `status` is `succeeded`.
3. `GET /api/runs/{run_id}/front` lists its policies, and what each earns.
4. `POST /api/runs/{run_id}/select` gives the `policy_id` that is best for your preference.
5. `POST /api/policies/{policy_id}/act` gives that policy's action for an observation.

The examples fit Deep Sea Treasure, whose objectives are `treasure` and `time`.
An error response names the field and the cause, and changes nothing.
"""
TAGS = {
    "runs": "Start, watch and manage training.",
    "fronts": "A run's policies, and what they earn.",
    "decisions": "From a preference to a policy.",
    "policies": "Run a policy.",
    "choices": "One URL for clients, whichever policy you point it at.",
    "catalogue": "What can be trained, and with what.",
    "files": "Import and export.",
    "studies": "Compare algorithms over seeds.",
    "merged fronts": "All of a study's policies, as if they were one run's.",
    "voting": "Equilibria among sources of reward.",
    "access": "Signing a browser in and out.",
}

TREASURE_RUN = {"environment": "deep-sea-treasure-v0"}
WEIGHTS = {"weights": [0.7, 0.3]}
LINEAR = {"utility": {"kind": "linear", **WEIGHTS}}
CONSTRAINTS = {"constraints": [{"objective": "time", "min": -6}]}
# By operation, then by title. Upper-case values are placeholders for those of an earlier response.
EXAMPLES: dict[str, dict[str, Any]] = {
    "create_run": {
        "The simplest": TREASURE_RUN,
        "A network for all weights": TREASURE_RUN | {"algorithm": "conditioned-ppo", "max_steps": 10_000},
        "A baseline for two weightings": TREASURE_RUN | {"algorithm": "dyna-q", "weights": [[1, 1], [1, 4]]},
        "Voting": {"environment": "meal-time-v0", "algorithm": "voting"},
    },
    "relabel_run": {"A name and tags": {"name": "First try", "tags": ["demo"]}},
    "clone_run": {"With another seed": {"seed": 1}},
    "continue_run": {"Ten seconds more": {"max_seconds": 10}},
    "tag_runs": {"One tag": {"run_ids": ["RUN_ID"], "add": ["demo"]}},
    "delete_several_runs": {"One run": {"run_ids": ["RUN_ID"]}},
    "select": {
        "A weighted sum": LINEAR,
        "With a limit, which a mixture of policies may meet": LINEAR | CONSTRAINTS | {"mixtures": True},
        "A formula": {"utility": {"kind": "formula", "formula": "sqrt(treasure) + time / 5"}},
    },
    "explain": {"A weighted sum": LINEAR},
    "export_report": {"A weighted sum": LINEAR},
    "get_feasible": {"One limit": CONSTRAINTS},
    "get_feasible_knees": {"One limit": CONSTRAINTS},
    "get_solution_set": {"All weighted sums": {"family": {"kind": "linear"}}},
    "next_question": {"The first question": {"answers": []}},
    "act": {"The first step of an episode": {"observation": [0, 0]}},
    "act_by_choice": {"The first step of an episode": {"observation": [0, 0]}},
    "act_in_batch": {"The first step of two episodes": {"observations": [[0, 0], [0, 0]]}},
    "roll_out": {"Without pictures": {"seed": 0, "frames": False}},
    "ask_for_weights": {"For a run whose network takes weights": WEIGHTS},
    "create_choice": {"A policy under a name": {"name": "Production", "policy_id": "POLICY_ID"}},
    "change_choice": {"To another policy": {"policy_id": "POLICY_ID", "note": "Time matters more now."}},
    "start_study": {"Against a baseline": TREASURE_RUN | {"algorithms": ["auto", "dyna-q"], "seeds": 2}},
    "check_against_baseline": {"Under these weights": WEIGHTS},
    "rename_study": {"A name": {"name": "Planner against Dyna-Q"}},
    "solve_equilibrium": {"The first source alone": {"sources": [0]}},
    "start_session": {"A token": {"token": "TOKEN"}},
}


def _clear_optional_examples(form: dict[str, Any]) -> None:
    """Otherwise Swagger UI generates a value for each optional form field, and sends it."""
    for name, field in form["properties"].items():
        if name not in form["required"] and "default" not in field:
            field["examples"] = [""]


def extend_openapi_schema(app: FastAPI, auth_required: bool) -> None:
    """Wraps `app.openapi`, so that the schema is still generated lazily."""
    generate = app.openapi

    def build_schema() -> dict[str, Any]:
        schema = generate()
        schema["info"]["description"] = INTRODUCTION
        schema["tags"] = [{"name": name, "description": description} for name, description in TAGS.items()]
        if auth_required:
            schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
            schema["security"] = [{"token": []}]
        for operations in schema["paths"].values():
            for operation in operations.values():
                name = operation["operationId"].removesuffix("_of_study")
                operation["summary"] = name.replace("_", " ").capitalize()
                if name != operation["operationId"]:
                    operation["tags"] = ["merged fronts"]
                if form := operation.get("requestBody", {}).get("content", {}).get("multipart/form-data"):
                    _clear_optional_examples(schema["components"]["schemas"][form["schema"]["$ref"].rpartition("/")[2]])
                if name in EXAMPLES:
                    examples = {title: {"value": body} for title, body in EXAMPLES[name].items()}
                    operation["requestBody"]["content"]["application/json"]["examples"] = examples
        return schema

    app.openapi = build_schema  # type: ignore[method-assign]
