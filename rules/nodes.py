"""The base of what the DSL returns."""

from collections import UserList

from SCons.Node.FS import File


class Nodes(UserList[File]):
    """SCons flattens a UserList, so `Default`, `Alias` and `Depends` take a record as its main files."""

    def main_files(self) -> list[File]:
        raise NotImplementedError

    def __semi_deepcopy__(self) -> "Nodes":
        """For `Append` and `Clone`, which would otherwise construct one from a list."""
        return self

    @property
    def data(self) -> list[File]:  # type: ignore[override]
        return self.main_files()
