"""An import-linter contract: a module whose name starts with an underscore belongs to the package that holds it."""

from importlinter import Contract, ContractCheck, output


class PrivateModules(Contract):
    def check(self, graph, verbose):
        broken = [
            (importer, module)
            for module in sorted(graph.modules)
            if (owner := _owner(module)) is not None
            for importer in sorted(graph.find_modules_that_directly_import(module))
            if not f"{importer}.".startswith(f"{owner}.")
        ]
        return ContractCheck(kept=not broken, metadata={"broken": broken})

    def render_broken_contract(self, check):
        for importer, module in check.metadata["broken"]:
            output.print_error(f"{importer} imports {module}. Export the name from {_owner(module)} instead.")


def _owner(module):
    """The innermost package that has made this module private."""
    parts = module.split(".")
    private = [at for at, part in enumerate(parts) if part.startswith("_") and at > 0]
    return ".".join(parts[: private[-1]]) if private and parts[0] == "deadreckon" else None
