<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE BIF [
  <!ELEMENT BIF (NETWORK)>
  <!ATTLIST VARIABLE TYPE CDATA "nature">
]>
<BIF VERSION="0.3">
  <NETWORK>
    <NAME>pump</NAME>
    <VARIABLE TYPE="nature">
      <NAME>power</NAME>
      <OUTCOME>on</OUTCOME>
      <OUTCOME>off</OUTCOME>
      <PROPERTY>position = (10, 20)</PROPERTY>
    </VARIABLE>
    <VARIABLE>
      <NAME>filter</NAME>
      <OUTCOME>clean</OUTCOME>
      <OUTCOME>worn</OUTCOME>
      <OUTCOME>blocked</OUTCOME>
    </VARIABLE>
    <VARIABLE>
      <NAME>flow</NAME>
      <OUTCOME>normal</OUTCOME>
      <OUTCOME>low</OUTCOME>
    </VARIABLE>
    <DEFINITION>
      <FOR>flow</FOR>
      <GIVEN>power</GIVEN>
      <GIVEN>filter</GIVEN>
      <TABLE>
        0.99 0.01 0.8 0.2 0.25 0.75 <!-- on -->
        0 1 0 1 0 1
      </TABLE>
    </DEFINITION>
    <DEFINITION><FOR>power</FOR><TABLE>0.9 0.1</TABLE></DEFINITION>
    <DEFINITION><FOR>filter</FOR><TABLE>0.7 0.2 0.1</TABLE></DEFINITION>
  </NETWORK>
</BIF>
