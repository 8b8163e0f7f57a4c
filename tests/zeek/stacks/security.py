"""Throw-away keys and signed policies for DDS-Security in Cyclone DDS."""

import subprocess
from pathlib import Path

_DOMAINS = "<domains><id_range><min>0</min><max>230</max></id_range></domains>"


def cyclone_settings(folder: Path, name: str, rtps: str, metadata: str, data: str) -> str:
    """Each of the three is ENCRYPT, SIGN or NONE."""

    def openssl(words):
        subprocess.run(["openssl", *words.split()], cwd=folder, check=True, capture_output=True)

    key = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
    if not (folder / "ca.pem").exists():
        openssl(f"req -x509 {key} -subj /CN=ca -keyout ca.key -out ca.pem")
    openssl(f"req {key} -subj /CN={name} -keyout {name}.key -out {name}.csr")
    openssl(f"x509 -req -in {name}.csr -CA ca.pem -CAkey ca.key -out {name}.pem")
    every_topic = "<topics><topic>*</topic></topics><partitions><partition>*</partition></partitions>"
    policies = {
        "governance": f"""<domain_access_rules><domain_rule>{_DOMAINS}
            <allow_unauthenticated_participants>false</allow_unauthenticated_participants>
            <enable_join_access_control>false</enable_join_access_control>
            <discovery_protection_kind>{metadata}</discovery_protection_kind>
            <liveliness_protection_kind>NONE</liveliness_protection_kind>
            <rtps_protection_kind>{rtps}</rtps_protection_kind>
            <topic_access_rules><topic_rule><topic_expression>*</topic_expression>
            <enable_discovery_protection>true</enable_discovery_protection>
            <enable_liveliness_protection>false</enable_liveliness_protection>
            <enable_read_access_control>false</enable_read_access_control>
            <enable_write_access_control>false</enable_write_access_control>
            <metadata_protection_kind>{metadata}</metadata_protection_kind>
            <data_protection_kind>{data}</data_protection_kind>
            </topic_rule></topic_access_rules></domain_rule></domain_access_rules>""",
        "permissions": f"""<permissions><grant name="all"><subject_name>CN={name}</subject_name>
            <validity><not_before>2020-01-01T00:00:00</not_before><not_after>2037-01-01T00:00:00</not_after>
            </validity><allow_rule>{_DOMAINS}<publish>{every_topic}</publish>
            <subscribe>{every_topic}</subscribe></allow_rule><default>DENY</default></grant></permissions>""",
    }
    for policy, text in policies.items():
        (folder / "policy.xml").write_text(f'<?xml version="1.0" encoding="utf-8"?><dds>{text}</dds>')
        openssl(f"smime -sign -text -in policy.xml -signer ca.pem -inkey ca.key -out {name}.{policy}")
    plugins = next(Path("/usr/lib").glob("*/libddsc0*/libdds_security_auth.so")).parent

    def library(file, function):
        return (
            f'<Library path="{plugins}/libdds_security_{file}.so" initFunction="init_{function}"'
            f' finalizeFunction="finalize_{function}"/>'
        )

    own = f"file:{folder}/{name}"
    return f"""<Security><Authentication>{library("auth", "authentication")}
        <IdentityCA>file:{folder}/ca.pem</IdentityCA><IdentityCertificate>{own}.pem</IdentityCertificate>
        <PrivateKey>{own}.key</PrivateKey></Authentication>
        <Cryptographic>{library("crypto", "crypto")}</Cryptographic>
        <AccessControl>{library("ac", "access_control")}<PermissionsCA>file:{folder}/ca.pem</PermissionsCA>
        <Governance>{own}.governance</Governance><Permissions>{own}.permissions</Permissions>
        </AccessControl></Security>"""
