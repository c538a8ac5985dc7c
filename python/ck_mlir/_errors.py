"""The package's exceptions. Their texts are those that the command-line tools print."""


class Error(Exception):
    """The base of all that ck_mlir raises."""


class CompileError(Error):
    """The program is invalid, or its schedule cannot be met."""


class CodeObjectError(Error):
    """The bytes are damaged, or come from a later release."""


class ArgumentError(Error, ValueError):
    """The function does not take these arguments."""


class DeviceError(Error):
    """There is no device, or its driver failed."""


class KernelFault(Error):  # noqa: N818
    """The simulator found a kernel misbehaving."""
