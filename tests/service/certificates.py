"""A throwaway CA, with certificates for a robot on loopback and for its client."""

import subprocess


def make_certificates(folder):
    def issue(name, *options):
        key = "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"
        command = "openssl", "req", "-x509", *key, "-out", f"{name}.pem", "-subj", f"/CN={name}", *options
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    issue("ca", "-addext", "keyUsage=critical,keyCertSign")
    signed = "-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=critical,CA:FALSE"
    issue("robot", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    issue("client", *signed)
    return {
        "ca_file": str(folder / "ca.pem"),
        "cert_file": str(folder / "client.pem"),
        "key_file": str(folder / "client.key"),
    }
