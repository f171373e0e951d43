"""Speed tricks for attacks. They work on a frozen copy of the detector, and no reported figure uses them.

Each trick checks itself against the plain model first. If a library has changed so that it fails or
disagrees, it steps aside, and the attack is only slower.
"""
